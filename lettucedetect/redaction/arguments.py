"""Checks of what a `Redactor` is given."""

from collections.abc import Iterable, Iterator

from lettucedetect import checks
from lettucedetect.redaction.results import Entry
from lettucedetect.redaction.vault import Vault


def chosen_labels(labels: Iterable[str], known: set[str]) -> set[str]:
    """Check the labels to redact. A misspelt one must not pass for one that never occurs."""
    chosen = {
        checks.one_of("each of labels", label, sorted(known)) for label in checks.ordered("labels", labels)
    }
    if not chosen:
        raise ValueError("labels is empty, so nothing would be redacted")
    return chosen


def check_vault(vault: Vault | None, keep_placeholders: bool) -> None:
    """Refuse what is no vault, and ``keep_placeholders`` without one."""
    if not isinstance(vault, Vault | None):
        raise TypeError(f"vault must be a Vault, got {type(vault).__name__}")
    if keep_placeholders and vault is None:
        raise ValueError("keep_placeholders needs the vault that gave the placeholders")


def entries_of(texts: Iterable[str], vault: Vault | None, keep_placeholders: bool) -> Iterator[Entry]:
    """Check the arguments at once, and each text when it is read."""
    check_vault(vault, keep_placeholders)
    return (
        Entry(checks.text(f"row {row}: the text", text), (), vault, keep_placeholders)
        for row, text in enumerate(checks.ordered("texts", texts))
    )
