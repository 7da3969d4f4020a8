"""Fit examples into rows of the model: cut the prompt, or cover everything with chunks."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lettucedetect.detectors.prompt_utils import Formatter
from lettucedetect.engine.batching import windows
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

    def plan(self, examples: Sequence[Example], truncate: bool, max_product: int) -> Plan:
        """Only finished prompts are ever truncated."""
        prompts = self.encoder.ids([self.formatter.prompt(source) for source, _ in examples])
        plan = Plan([], self.encoder.tokens([answer for _, answer in examples]), [], {})
        room = self.max_length - self.encoder.pair_overhead
        for index, (source, _) in enumerate(examples):
            prompt, answer = prompts[index], plan.answers[index].ids
            fits = len(prompt) + len(answer) <= room
            if fits or (truncate and isinstance(source, str)):
                row = self.encoder.truncated_pair(prompt, answer, self.max_length, f"row {index}: ")
                plan.parts.append(Part(row, index, 0))
                plan.cut.extend([] if fits else [index])
            elif len(answer) > room // 2 and len(prompt) * len(answer) > max_product:
                plan.refused[index] = (
                    f"{len(prompt):,} tokens of context and {len(answer):,} of answer cost their product, "
                    f"which is over the limit of {max_product:,}; shorten one of them, or raise max_chars"
                )
            else:
                plan.parts.extend(
                    Part(row, index, at) for row, at in self._cover(source, prompt, answer, room)
                )
        return plan

    def _cover(
        self, source: str | Context, prompt: Ints, answer: Ints, room: int
    ) -> Iterator[tuple[Row, int]]:
        """Every piece of the answer beside every chunk of the source."""
        if room < 2:
            raise ValueError(f"max_length={self.max_length} leaves no room for a prompt and an answer")
        # The answer stays whole for as long as it leaves the source half of the row, or all that it needs.
        piece_size = max(room // 2, room - len(prompt))
        pieces = windows(len(answer), piece_size, _overlap(piece_size))
        budget = room - max(piece.read.stop - piece.read.start for piece in pieces)
        chunks = [prompt] if isinstance(source, str) or len(prompt) <= budget else self._pack(source, budget)
        for chunk in chunks:
            # Whatever is still too long is windowed as it is, so nothing is ever left unread.
            for window in windows(len(chunk), budget, _overlap(budget)):
                for read, owned in pieces:
                    closing = len(self.encoder.closing) if owned.stop == len(answer) else 0
                    keep = range(owned.start - read.start, owned.stop - read.start + closing)
                    yield self.encoder.pair(chunk[window.read], answer[read], keep), owned.start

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
