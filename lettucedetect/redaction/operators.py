"""What replaces a value in place of a placeholder: a partial mask, a keyed hash or the caller's own text."""

import hmac
import unicodedata
from collections.abc import Callable, Collection, Mapping
from functools import partial

from lettucedetect import checks
from lettucedetect.redaction.placeholders import name_of

Operator = Callable[[str], str]

_SHOWN = 4
_HASH_DIGITS = 16


def read_operators(
    operators: Mapping[str, str | Operator] | None,
    hash_key: str | bytes | None,
    labels: Collection[str],
    output_mode: str,
) -> dict[str, Operator]:
    """Check the operators that a `Redactor` was given, and return a function for each of their labels."""
    if not isinstance(operators, Mapping | None):
        raise TypeError('operators must map labels to "partial", "hash" or a function')
    functions: dict[str, Operator] = {}
    for label, operator in (operators or {}).items():
        checks.one_of("each label in operators", label, sorted(labels))
        if callable(operator):
            functions[label] = operator
        elif (
            checks.one_of(f"the operator for {label}, if no function,", operator, ("partial", "hash"))
            == "partial"
        ):
            functions[label] = partial_mask
        else:
            name = name_of(label if output_mode == "typed" else "redacted")
            functions[label] = partial(keyed_hash, name, _checked_key(hash_key))
    return functions


def partial_mask(value: str) -> str:
    """Show a value's last four letters or digits, unless that would be more than half of them."""
    characters = [character for character in value if character.isalnum()]
    if len(characters) < 2 * _SHOWN:
        return "••••"
    return f"•••• {''.join(characters[-_SHOWN:])}"


def keyed_hash(name: str, key: bytes, value: str) -> str:
    """Make a placeholder that is the same for the same value and key, in any file and on any machine."""
    message = unicodedata.normalize("NFKC", value).encode(errors="surrogatepass")
    return f"<{name}:{hmac.digest(key, message, 'sha256').hex()[:_HASH_DIGITS]}>"


def _checked_key(key: str | bytes | None) -> bytes:
    if not key or not isinstance(key, str | bytes):
        raise ValueError(
            'the operator "hash" needs a secret hash_key, or anyone could test guesses against it'
        )
    return key.encode() if isinstance(key, str) else key
