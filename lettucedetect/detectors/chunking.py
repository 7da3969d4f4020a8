"""Fit examples into rows of the model: cut the prompt, or cover everything with chunks."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lettucedetect.detectors.prompt_utils import Formatter
from lettucedetect.engine.batching import windows
from lettucedetect.engine.memory import Memory
from lettucedetect.engine.rows import Encoder, Ints, Row, Tokens
from lettucedetect.inputs import Context, Example

_MAX_OVERLAP = 256
_SLACK = 4  # A stretch of text can take a few more tokens than it did inside the whole.


class Part(NamedTuple):
    """A row, and whose scores it gives: those of example ``example``'s answer from token ``first`` on."""

    row: Row
    example: int
    first: int


class Plan(NamedTuple):
    """The rows to run, each answer's tokens, and by their index the examples that were cut or refused."""

    parts: list[Part]
    answers: list[Tokens]
    cut: list[int]
    refused: dict[int, str]


@dataclass(frozen=True)
class Chunker:
    encoder: Encoder
    max_length: int
    formatter: Formatter

    def plan(
        self,
        examples: Sequence[Example],
        truncate: bool,
        max_product: int,
        memories: Sequence[Memory | None] = (),
    ) -> Plan:
        """Only finished prompts are ever truncated. An example's rows get its memory, if it has one."""
        prompts = self.encoder.ids([self.formatter.prompt(example.source) for example in examples])
        questions = self.encoder.ids([self.formatter.question(example.source) for example in examples])
        plan = Plan([], self.encoder.tokens([example.answer for example in examples]), [], {})
        room = self.max_length - self.encoder.pair_overhead
        for index, example in enumerate(examples):
            prompt, question, answer = prompts[index], questions[index], plan.answers[index].ids
            source_size = len(prompt) + len(question)
            rows: Iterable[tuple[Row, int]] = []
            if source_size + len(answer) <= room:
                keep = range(len(answer) + len(self.encoder.closing))
                rows = [(self.encoder.pair(prompt, answer, keep, question), 0)]
            elif truncate and isinstance(example.source, str):
                rows = [(self.encoder.truncated_pair(prompt, answer, self.max_length, index), 0)]
                plan.cut.append(index)
            elif len(answer) > room // 2 and source_size * len(answer) > max_product:
                plan.refused[index] = (
                    f"{source_size:,} tokens of context and {len(answer):,} of answer cost their product, "
                    f"which is over the limit of {max_product:,}; shorten one of them, or raise max_chars"
                )
            else:
                rows = self._cover(example.source, prompt, question, answer, room)
            memory = memories[index] if memories else None
            for row, first in rows:
                plan.parts.append(Part(replace(row, memory=memory) if memory else row, index, first))
        return plan

    def _cover(
        self, source: str | Context, prompt: Ints, question: Ints, answer: Ints, room: int
    ) -> Iterator[tuple[Row, int]]:
        """Every piece of the answer beside every chunk of the source."""
        if room < 2:
            raise ValueError(f"max_length={self.max_length} leaves no room for a prompt and an answer")
        # The answer stays whole for as long as it leaves the source half of the row, or all that it needs.
        piece_size = max(room // 2, room - len(prompt) - len(question))
        pieces = windows(len(answer), piece_size, _overlap(piece_size))
        answer_room = max(piece.read.stop - piece.read.start for piece in pieces)
        if self.formatter.reads_once:
            # Answers of like length then get the same chunks, and so does a stream from check to check.
            step = max(room // 8, 1)
            answer_room = min((answer_room // step + 1) * step, piece_size)
        budget = room - answer_room

        # Every chunk gets the end of a very long question, and its beginning is read as one more chunk.
        beginning = question[:0]
        if len(prompt) + len(question) > budget:
            beginning, question = np.split(question, [max(len(question) - budget // 2, 0)])
        budget -= len(question)
        chunks = [prompt] if isinstance(source, str) or len(prompt) <= budget else self._pack(source, budget)
        if len(beginning):
            chunks.append(beginning)
        for chunk in chunks:
            # Whatever is still too long is windowed as it is, so nothing is ever left unread.
            for window in windows(len(chunk), budget, _overlap(budget)):
                for read, owned in pieces:
                    closing = len(self.encoder.closing) if owned.stop == len(answer) else 0
                    keep = range(owned.start - read.start, owned.stop - read.start + closing)
                    yield self.encoder.pair(chunk[window.read], answer[read], keep, question), owned.start

    def _pack(self, context: Context, budget: int) -> list[Ints]:
        """Pack whole passages greedily, in order, into full templates of at most ``budget`` tokens."""

        def encode(passages: list[str]) -> Ints:
            return self.encoder.ids([self.formatter(passages, context.question)])[0]

        space = budget - len(encode([""]))
        if space < max(budget // 4, 2 * _SLACK) or not context.passages:
            return [encode(context.passages)]  # Repeating the template would crowd out the evidence.
        passages = []
        for text, (_, offsets) in zip(context.passages, self.encoder.tokens(context.passages), strict=True):
            size = space if len(offsets) <= space else space - _SLACK
            starts = [0, *offsets[1:, 0].tolist(), len(text)]
            cuts = [window.read for window in windows(max(len(offsets), 1), size, _overlap(size))]
            passages += [text[starts[cut.start] : starts[cut.stop]] for cut in cuts]

        chunks, start = [], 0
        while start < len(passages):

            def cost(count: int, start: int = start) -> int:
                return len(encode(passages[start : start + count]))

            # Double, then bisect: the work for a chunk does not grow with the length of the context.
            count = 1
            while start + 2 * count <= len(passages) and cost(2 * count) <= budget:
                count *= 2
            count += bisect_right(
                range(count + 1, min(2 * count, len(passages) - start + 1)), budget, key=cost
            )
            chunks.append(encode(passages[start : start + count]))
            start += count
        return chunks


def _overlap(size: int) -> int:
    return min(size // 4, _MAX_OVERLAP)
