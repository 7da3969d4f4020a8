"""A line, a row or a document, with the texts inside it."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from lettucedetect.files.leaves import Edit, Leaf, edited, put_back


class Line(NamedTuple):
    """A line of prose with its ending, or several that a quotation mark held together."""

    number: int
    text: str


class Cell(NamedTuple):
    """A string in a record. A record that is no table's row has just one.

    Attributes:
        text: The string, with a table's doubled quotation marks undone.
        leaves: The texts in it that the job is to look at.
        start: Where it starts in the record, after any opening quotation mark.
        is_quoted: Whether it stands between quotation marks.
        delimiter: The table's, if the cell must be quoted once it holds that or a line break.
    """

    text: str
    leaves: list[Leaf]
    start: int = 0
    is_quoted: bool = False
    delimiter: str | None = None

    def offset_in_record(self, offset: int) -> int:
        doubled = self.text.count('"', 0, offset) if self.is_quoted else 0
        return self.start + offset + doubled

    def edit_to(self, text: str) -> Edit:
        """The edit of the record that gives this cell another text."""
        if self.is_quoted:
            text = text.replace('"', '""')
        elif self.delimiter and (text.startswith('"') or set(text) & {self.delimiter, "\n", "\r"}):
            text = '"' + text.replace('"', '""') + '"'
        return Edit(self.start, self.offset_in_record(len(self.text)), text)


class Record(NamedTuple):
    """A part of a text file that is redacted, and written, as one.

    Attributes:
        raw: The text that it was read from, without ``ending``.
        cells: The strings in it.
        ending: Its line ending.
        line: The number of its first line, or 0 for a whole input.
        is_json: Whether it is all JSON.
        is_header: Whether it is a table's first row.
    """

    raw: str
    cells: list[Cell]
    ending: str = ""
    line: int = 0
    is_json: bool = False
    is_header: bool = False

    @property
    def leaves(self) -> list[Leaf]:
        return [leaf for cell in self.cells for leaf in cell.leaves]

    def rewritten(self, edits: Sequence[Sequence[Edit]]) -> str:
        """``raw`` with these edits of each of its leaves. All else stays as it was written."""
        if not any(edits):
            return self.raw
        # JSON that is all ASCII stays so, since its file's encoding may hold nothing else.
        ascii_only = True if self.is_json and self.raw.isascii() else None
        remaining = iter(edits)
        changes = []
        for cell in self.cells:
            text = put_back(cell.text, cell.leaves, islice(remaining, len(cell.leaves)), ascii_only)
            if text != cell.text:
                changes.append(cell.edit_to(text))
        return edited(self.raw, changes)


def split_ending(text: str) -> tuple[str, str]:
    """The text without its line ending, and that ending."""
    raw = text.rstrip("\r\n")
    return raw, text[len(raw) :]
