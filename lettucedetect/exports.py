"""These names are on their way out: see messages.py and passages.py."""

from lettucedetect.messages import messages_in as messages_in
from lettucedetect.passages import read_passage


def text_in(value: object) -> str | None:
    return read_passage(value, 0, 0)


def conversation_row(messages: object) -> dict[str, object]:
    return {}
