"""What the redactor is to read of a file's texts, which come in order and a record at a time."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lettucedetect.files.leaves import Leaf
from lettucedetect.files.rewriting.texts import PIECE
from lettucedetect.redaction.data import Item, with_paired_names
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
        items = [Item(leaf.text, leaf.names, leaf.kind) for leaf in leaves]
        parts = []
        for index, item in enumerate(with_paired_names(items) if is_one_record else items):
            keys = (*item.keys, "private_key") if self._is_line_of_a_key(item) else item.keys
            use_model = item.needs_the_model
            for start in range(0, len(item.text), _LONGEST_TEXT):
                text = item.text[start : start + _LONGEST_TEXT + _OVERLAP]
                entry = Entry(text, keys, self._vault, self._keep_placeholders, use_model, is_one_record)
                parts.append(Part(entry, index, start))
        if parts:
            parts[-1] = parts[-1]._replace(entry=parts[-1].entry._replace(is_continued=False))
        return parts

    def _is_line_of_a_key(self, item: Item) -> bool:
        """In a pipe or a list, each line of a private key is a text, and only the first says what it is."""
        is_inside = self._texts_left_in_key > 0
        self._texts_left_in_key -= 1
        if marks := _KEY_MARK.findall(item.text):
            self._texts_left_in_key = _MOST_TEXTS_IN_A_KEY if marks[-1] == "BEGIN" else 0
        return is_inside and item.kind == "text" and bool(_BASE64.search(item.text))
