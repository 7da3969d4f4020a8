"""Text to unpadded rows of token ids."""

import json
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer
from tokenizers.models import WordLevel, WordPiece
from transformers import PreTrainedTokenizerBase

from lettucedetect import checks
from lettucedetect.engine.memory import Memory
from lettucedetect.schema import InputError

Ints = NDArray[np.int32]
Floats = NDArray[np.float32]

_TEXTS_AT_ONCE = 256  # An Encoding takes far more memory than the arrays that are kept of it.
_PLACEHOLDER = 2**31 - 1
NO_TOKENS: Ints = np.empty(0, np.int32)


@dataclass(frozen=True, slots=True)
class Row:
    """One input of the model, and the positions whose output is wanted.

    The ids stay in pieces until the row is padded, so windows share the memory of their text.

    Attributes:
        breaks: Where the question and the answer begin. Only a model that reads once takes notice.
        memory: Where such a model finds its reading of the passages, or leaves it.
        gap: In training, the row is read as if this many more tokens followed its first part. It is 0,
            or at least as far as a local layer reaches.
    """

    pieces: tuple[Ints, ...]
    keep: range
    breaks: tuple[int, ...] = ()
    memory: Memory | None = field(default=None, compare=False)
    gap: int = 0

    def __len__(self) -> int:
        return sum(map(len, self.pieces))

    @property
    def ids(self) -> Ints:
        return np.concatenate(self.pieces)

    def split(self) -> list[Ints]:
        """The ids of its parts, less the empty ones."""
        return [part for part in np.split(self.ids, self.breaks) if len(part)]


def kept_positions(rows: Sequence[Row], width: int | None = None) -> NDArray[np.int64]:
    """Where the rows' kept tokens lie when the rows are laid end to end, each padded to ``width`` or not."""
    starts = np.cumsum([0, *(width or len(row) for row in rows)])
    return np.concatenate(
        [starts[at] + np.arange(row.keep.start, row.keep.stop) for at, row in enumerate(rows)]
    )


class Tokens(NamedTuple):
    """A text's ids (n,) and their character offsets (n, 2), without control tokens."""

    ids: Ints
    offsets: Ints


class Encoder:
    """Encodes with a private copy of a tokenizer.

    transformers stores each call's truncation and padding in the tokenizer, which threads then race
    on. The copy is set up once and only read, and the caller's tokenizer never changes.

    Control tokens that are typed in a text stay text, except for ``marker``.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, marker: str | None = None) -> None:
        state = _backend_of(tokenizer).to_str()
        if marker:
            parsed = json.loads(state)
            for token in parsed["added_tokens"]:
                token["special"] &= token["content"] != marker
            state = json.dumps(parsed)
        self._backend = Tokenizer.from_str(state)
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True
        self._unknown: int | None = tokenizer.unk_token_id
        added = self._backend.get_added_tokens_decoder()
        self._controls = {id_ for id_, token in added.items() if token.special} - {self._unknown}
        self._single, self._pair = self._frame(1), self._frame(2)
        self.added_tokens = len(added)
        self.pad_id: int = tokenizer.pad_token_id or 0
        self.loses_words = isinstance(self._backend.model, WordPiece | WordLevel)  # To one unknown character.
        self.single_overhead = sum(map(len, self._single))
        self.pair_overhead = sum(map(len, self._pair))

    def ids(self, texts: Sequence[str]) -> list[Ints]:
        """Each text's ids, for when offsets are not needed. Equal texts are encoded once."""
        distinct = list(dict.fromkeys(texts))
        encodings = self._encode(distinct, self._backend.encode_batch_fast)
        ids = {text: self._ids(encoding) for text, encoding in zip(distinct, encodings, strict=True)}
        return [ids[text] for text in texts]

    def tokens(self, texts: Sequence[str]) -> list[Tokens]:
        return [self._tokens(found) for found in self._encode(texts, self._backend.encode_batch)]

    def words(self, texts: Sequence[str]) -> list[tuple[Tokens, list[int | None]]]:
        """Each text's tokens, and the number of the word that each token is a piece of."""
        return [
            (self._tokens(found), found.word_ids) for found in self._encode(texts, self._backend.encode_batch)
        ]

    def single(self, ids: Ints, keep: range | None = None) -> Row:
        """Frame one text. ``keep`` counts from the text's first token; None keeps the whole row."""
        before, after = self._single
        keep = range(-len(before), len(ids) + len(after)) if keep is None else keep
        return Row((before, ids, after), range(len(before) + keep.start, len(before) + keep.stop))

    def pair(self, first: Ints, second: Ints, keep: range, question: Ints = NO_TOKENS) -> Row:
        """Frame two texts, with ``question`` as a part of its own at the end of the first.

        ``keep`` counts from the second's first token and may reach into `closing`.
        """
        before, between, after = self._pair
        question_start = len(before) + len(first)
        question_stop = question_start + len(question)
        start = question_stop + len(between)
        return Row(
            (before, first, question, between, second, after),
            range(start + keep.start, start + keep.stop),
            (question_start, question_stop),
        )

    def truncated_pair(self, prompt: Ints, answer: Ints, max_length: int, row: int | None = None) -> Row:
        """A row that keeps the answer and the closing tokens. Only the prompt is cut, from the right."""
        room = max_length - self.pair_overhead - len(answer)
        if room < min(len(prompt), 1):
            cause = (
                f"the answer has {len(answer)} tokens, which leaves no room for the prompt in "
                f'max_length={max_length}; raise it, or score with overflow="window"'
            )
            raise InputError(cause, row, "answer")
        return self.pair(prompt[:room], answer, range(len(answer) + len(self.closing)))

    @property
    def closing(self) -> Ints:
        """The control tokens that end a pair."""
        return self._pair[-1]

    def _encode(self, texts: Sequence[str], encode: Callable[..., list[Encoding]]) -> Iterator[Encoding]:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            valid = [checks.encodable(text) for text in texts[start : start + _TEXTS_AT_ONCE]]
            yield from encode(valid, add_special_tokens=False)

    def _tokens(self, encoding: Encoding) -> Tokens:
        return Tokens(self._ids(encoding), np.array(encoding.offsets, np.int32).reshape(-1, 2))

    def _ids(self, encoding: Encoding) -> Ints:
        ids = encoding.ids
        # Word-level and unigram vocabularies can still spell a control token out of plain text.
        if self._unknown is not None and not self._controls.isdisjoint(ids):
            ids = [self._unknown if id_ in self._controls else id_ for id_ in ids]
        return np.array(ids, np.int32)

    def _frame(self, texts: int) -> list[Ints]:
        """The control tokens that the tokenizer puts before, between and after that many texts."""
        text = self._backend.encode("", add_special_tokens=False)
        text.pad(1, pad_id=_PLACEHOLDER)
        ids = np.array(self._backend.post_process(text, text if texts == 2 else None).ids, np.int32)
        return [part[part != _PLACEHOLDER] for part in np.split(ids, np.flatnonzero(ids == _PLACEHOLDER))]


_encoders: WeakKeyDictionary[object, dict[str | None, Encoder]] = WeakKeyDictionary()


def encoder_for(tokenizer: PreTrainedTokenizerBase, marker: str | None = None) -> Encoder:
    """The encoder of a Hugging Face tokenizer: made once, and again if tokens have been added."""
    added_tokens = len(_backend_of(tokenizer).get_added_tokens_decoder())
    encoder = _encoders.setdefault(tokenizer, {}).get(marker)
    if encoder is None or encoder.added_tokens != added_tokens:
        encoder = _encoders[tokenizer][marker] = Encoder(tokenizer, marker)
    return encoder


def _backend_of(tokenizer: PreTrainedTokenizerBase) -> Tokenizer:
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if not isinstance(backend, Tokenizer):
        raise TypeError(
            f"offsets need a fast tokenizer (PreTrainedTokenizerFast), got {type(tokenizer).__name__}"
        )
    return backend


def whole_characters(text: str, start: int, end: int) -> tuple[int, int]:
    """Widen a stretch so that it parts no letter from its accents, which tokenizers drop or split off."""
    while start > 0 and _is_mark(text[start]):
        start -= 1
    while end < len(text) and _is_mark(text[end]):
        end += 1
    return start, end


def _is_mark(character: str) -> bool:
    # The range holds the vowels and finals of decomposed Hangul syllables.
    return unicodedata.category(character).startswith("M") or "\u1160" <= character <= "\u11ff"
