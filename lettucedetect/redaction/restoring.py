"""Put a vault's values back into whole texts and into streams."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, Mapping

from lettucedetect import checks
from lettucedetect.files.leaves import Edit, edited
from lettucedetect.redaction.placeholders import CONTEXT, Mention, Spellings

_MAX_LISTED = 5


class _UnknownPlaceholders(Exception):
    def __init__(self, placeholders: Iterable[str]) -> None:
        self.placeholders = list(placeholders)
        super().__init__(self.placeholders)

    def __str__(self) -> str:
        listed = ", ".join(self.placeholders[:_MAX_LISTED])
        if len(self.placeholders) > _MAX_LISTED:
            listed += f" and {len(self.placeholders) - _MAX_LISTED} more"
        return f"cannot restore {listed}, which this vault never gave out"


class UnknownPlaceholderWarning(_UnknownPlaceholders, UserWarning):
    """A text keeps some placeholders that the vault never gave. ``placeholders`` lists them."""


class UnknownPlaceholderError(_UnknownPlaceholders, ValueError):
    """A strict call met placeholders that the vault never gave. ``placeholders`` lists them."""


class Restorer:
    """The state of one call that restores: what a stream holds back, and which placeholders were unknown.

    Args:
        values: The value of each placeholder.
        spellings: Gives the vault's spellings, which can grow while a stream runs.
        strict: Raise an error for an unknown placeholder.
        warn: Warn of an unknown placeholder, once.
    """

    def __init__(
        self, values: Mapping[str, str], spellings: Callable[[], Spellings], strict: bool, warn: bool
    ) -> None:
        self.unknown: dict[str, None] = {}  # It is a dict to keep them in order.
        self._values, self._spellings = values, spellings
        self._strict, self._warn = strict, warn
        self._passed = ""  # The end of what a stream has let through, which tells where words begin.
        self._held = ""

    def edits(self, text: str) -> list[Edit]:
        """List the replacements for a whole text."""
        return self._edits_for(self._spellings().mentions(text))

    def stream(self, deltas: Iterable[object]) -> Iterator[str]:
        """Yield the restored text as it becomes certain. No piece is empty."""
        for delta in deltas:
            if restored := self._feed(delta):
                yield restored
        if restored := self._finish():
            yield restored

    async def stream_async(self, deltas: AsyncIterable[object]) -> AsyncIterator[str]:
        """Do as `stream` does, for an async iterable."""
        async for delta in deltas:
            if restored := self._feed(delta):
                yield restored
        if restored := self._finish():
            yield restored

    def _feed(self, delta: object) -> str:
        if delta is None:
            return ""
        text = self._passed + self._held + checks.text("each delta", delta)
        mentions, doubt = self._spellings().settled(text, len(self._passed))
        return self._let_through(text, mentions, doubt)

    def _finish(self) -> str:
        text = self._passed + self._held
        return self._let_through(text, self._spellings().mentions(text, len(self._passed)), len(text))

    def _let_through(self, text: str, mentions: Iterable[Mention], end: int) -> str:
        restored = edited(text[:end], self._edits_for(mentions))[len(self._passed) :]
        self._passed, self._held = text[max(end - CONTEXT, 0) : end], text[end:]
        return restored

    def _edits_for(self, mentions: Iterable[Mention]) -> list[Edit]:
        edits, newly_unknown = [], []
        for placeholder, start, end in mentions:
            if placeholder in self._values:
                edits.append(Edit(start, end, self._values[placeholder]))
            elif placeholder not in self.unknown:
                self.unknown[placeholder] = None
                newly_unknown.append(placeholder)
        if newly_unknown and self._strict:
            raise UnknownPlaceholderError(newly_unknown)
        if newly_unknown and self._warn:
            checks.warn(UnknownPlaceholderWarning(newly_unknown))
        return edits
