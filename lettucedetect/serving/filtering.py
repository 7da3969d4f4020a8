"""Turn a stream's verdicts back into text: all of it, or all but what was flagged."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Literal

from lettucedetect import checks
from lettucedetect.schema import Sentence
from lettucedetect.serving import markdown
from lettucedetect.serving.streams import Stream

OnFlag = Literal["withhold", "stop"] | Callable[[Sentence], str | Awaitable[str]]


class FlaggedSentence(Exception):
    """A filter with ``on_flag="stop"`` met a flagged sentence. The text before it has been yielded.

    Attributes:
        sentence: Its verdict, with its text, spans and evidence. The message quotes none of them.
    """

    def __init__(self, sentence: Sentence) -> None:
        super().__init__(sentence)
        self.sentence = sentence

    def __str__(self) -> str:
        return f"the sentence at characters {self.sentence['start']} to {self.sentence['end']} was flagged"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


async def filtered(stream: Stream, on_flag: OnFlag, notice: str) -> AsyncGenerator[str, None]:
    """Yield each checked segment with the whitespace before it, or what ``on_flag`` puts in its place."""
    async with aclosing(stream.segments()) as segments:
        async for segment, verdict in segments:
            if verdict is None or not verdict["flagged"] or markdown.is_markup(segment):
                text = segment.text
            elif callable(on_flag):
                reply = on_flag(verdict)
                text = checks.text("on_flag's result", await reply if isinstance(reply, Awaitable) else reply)
            elif on_flag == "stop":
                raise FlaggedSentence(verdict)
            else:
                text = markdown.withheld(segment, notice)
            if segment.gap or text:
                yield segment.gap + text
