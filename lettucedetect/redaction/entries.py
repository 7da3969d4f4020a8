"""What the redactor is to read of a file's texts, which come in order and a record at a time."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lettucedetect.files.leaves import Leaf
from lettucedetect.files.rewriting.texts import PIECE
from lettucedetect.redaction.data import Item
from lettucedetect.redaction.results import Entry
from lettucedetect.redaction.vault import Vault

_LONGEST_TEXT = 2 * PIECE  # A longer one goes to the redactor in parts, to bound its memory.
_OVERLAP = 20_000  # A value that the end of one part cuts is whole in the next.

_KEY_MARK = re.compile(r"-----(BEGIN|END) [A-Z ]{0,20}PRIVATE KEY-----")
_BASE64 = re.compile(r"[A-Za-z\d+/]{16}|[A-Za-z\d+/]=\s*$")
_MOST_TEXTS_IN_A_KEY = 1000  # A key whose end is lost must not cost all the rest of a log.


class Part(NamedTuple):
    """An entry, the index of the leaf that it comes from, and its offset in that leaf."""

    entry: Entry
    leaf: int
    start: int


class FileEntries:
    """Makes one job's entries.

    Args:
        vault: The job's vault.
        keep_placeholders: Whether that vault's own placeholders stay.
    """

    def __init__(self, vault: Vault | None, keep_placeholders: bool) -> None:
        self._vault, self._keep_placeholders = vault, keep_placeholders
        self._texts_left_in_key = 0

    def parts_of(self, leaves: Sequence[Leaf], is_one_record: bool) -> list[Part]:
        """List the entries of the next leaves. Those of one record share the values that are found."""
        parts = []
        for index, leaf in enumerate(leaves):
            keys = (*leaf.names, "private_key") if self._is_line_of_a_key(leaf) else leaf.names
            for start in range(0, len(leaf.text), _LONGEST_TEXT):
                text = leaf.text[start : start + _LONGEST_TEXT + _OVERLAP]
                use_model = Item(text, leaf.names, leaf.kind).needs_the_model
                entry = Entry(text, keys, self._vault, self._keep_placeholders, use_model, is_one_record)
                parts.append(Part(entry, index, start))
        if parts:
            parts[-1] = parts[-1]._replace(entry=parts[-1].entry._replace(is_continued=False))
        return parts

    def _is_line_of_a_key(self, leaf: Leaf) -> bool:
        """In a pipe or a list, each line of a private key is a text, and only the first says what it is."""
        is_inside = self._texts_left_in_key > 0
        self._texts_left_in_key -= 1
        if marks := _KEY_MARK.findall(leaf.text):
            self._texts_left_in_key = _MOST_TEXTS_IN_A_KEY if marks[-1] == "BEGIN" else 0
        return is_inside and leaf.kind == "text" and bool(_BASE64.search(leaf.text))
