"""Read a judge's reply."""

import json
import math
import re
from typing import NotRequired, TypedDict

from lettucedetect import checks

_TAGS = "think|thinking|thought|reasoning"
_THOUGHT_BEGINS = re.compile(rf"<(?:{_TAGS})>|\[THINK\]|<\|channel\|>analysis", re.IGNORECASE)
_THOUGHT_ENDS = re.compile(rf"</(?:{_TAGS})>|\[/THINK\]|<\|channel\|>final<\|message\|>", re.IGNORECASE)
_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


class Item(TypedDict):
    """One quote, and whatever else the judge was asked to say of it."""

    text: str
    confidence: NotRequired[float]
    reasoning: NotRequired[str]
    category: NotRequired[str]
    subcategory: NotRequired[str]
    is_hallucination: NotRequired[bool]


class UnreadableReply(ValueError):
    """The reply is not the JSON that was asked for."""


def parse(reply: object, key: str) -> list[Item]:
    """Return the items that the reply lists under ``key``, or raise `UnreadableReply`."""
    if not isinstance(reply, str) or not reply.strip():
        raise UnreadableReply("it was empty or a refusal")
    # Only what follows the thinking is a verdict. The whole reply comes first, since a quote can hold a tag.
    last = _THOUGHT_ENDS.split(reply)[-1]
    fenced = [] if _THOUGHT_BEGINS.search(last) else _FENCE.findall(last)
    for candidate in (reply, _THOUGHT_ENDS.split(reply, 1)[-1], last, *fenced):
        try:
            parsed = json.loads(candidate)
        except (ValueError, RecursionError):
            continue
        if not isinstance(parsed, dict) or not isinstance(parsed.get(key), list):
            raise UnreadableReply(f"it had no list named {key}")
        items = [_item(entry) for entry in parsed[key]]
        faults = [item["text"] for item in items if item.get("is_hallucination", True)]
        if key == "hallucination_list" and faults and not any(map(str.strip, faults)):
            raise UnreadableReply("it listed a fault, but quoted no text")
        return items
    raise UnreadableReply("it was not JSON, or was cut off")


def _item(entry: object) -> Item:
    if isinstance(entry, dict):
        fields = {name: value for name, value in entry.items() if value is not None}
    else:
        fields = {"text": entry}
    item = checks.shaped(fields, Item, "an entry", UnreadableReply)
    if "confidence" in item:
        if math.isnan(item["confidence"]):
            raise UnreadableReply("an entry's confidence was not a number")
        item["confidence"] = min(max(item["confidence"], 0.0), 1.0)
    return item
