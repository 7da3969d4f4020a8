"""Say which record of a JSON passage a piece of evidence lies in: `"price": 12` alone could be any item's."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache

from lettucedetect.files.json_scan import Token, scan, unescaped

_OBJECT = re.compile(r'\{\s*"')
_NAMING_KEY = re.compile(r"(?i:(?:.*[_ -])?(?:id|name|title))|.*(?:Id|Name)")
_LONGEST_NAME = 60


def record_at(passage: str, start: int) -> list[str]:
    """The keys and the records that lead to an offset, outermost first. Outside JSON there are none."""
    tokens = next((tokens for first, end, tokens in _objects_in(passage) if first <= start < end), [])
    before = tokens[: bisect_right(tokens, start + 1, key=lambda token: token.start)]  # 1 is for a quote.
    if not before:
        return []
    is_at_key = before[-1].kind == "key"
    depth = len(before[-1].trail) + is_at_key
    last_keys = {len(token.trail): token for token in before if token.kind == "key"}
    steps = []
    for key in (last_keys[level] for level in range(depth)):
        steps += [_name_of(key.container, tokens, passage), _text_of(key, passage)]
    if is_at_key:
        steps.pop()  # The evidence itself begins with that key.
    return [step for step in steps if step]


@lru_cache(maxsize=16)
def _objects_in(passage: str) -> list[tuple[int, int, list[Token]]]:
    """The start, the end and the tokens of each outermost object."""
    objects = []
    at = 0
    while opening := _OBJECT.search(passage, at):
        scanned = scan(passage, opening.start(), ())
        objects.append((opening.start(), scanned.end, scanned.tokens))
        at = max(scanned.stopped_at, opening.end())
    return objects


def _name_of(container: int, tokens: Sequence[Token], passage: str) -> str | None:
    """An object's id, name or title. An item of a list that has none of them goes by its first field."""
    values = [token for token in tokens if token.container == container and token.kind != "key"]
    names = [value for value in values if _NAMING_KEY.fullmatch(value.trail[-1])]
    if not names and passage[:container].rstrip().endswith(("[", ",")):
        names = values
    return f"{names[0].trail[-1]}: {_text_of(names[0], passage)}" if names else None


def _text_of(token: Token, passage: str) -> str:
    return unescaped(passage[token.start : token.end])[:_LONGEST_NAME]
