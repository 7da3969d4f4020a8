"""The HTTP API's bodies, for checking requests and for the OpenAPI page."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool

Probability = Annotated[float, Field(ge=0, le=1, strict=True, allow_inf_nan=False)]


class Body(BaseModel):
    """A request. Fields that it does not know are kept, so that the reply can warn of them."""

    model_config = ConfigDict(extra="allow")


class Check(Body):
    """An answer and its sources: `contexts` and `answer`, or a whole conversation as `messages`."""

    # The items are not checked here, since that would be work on a list that may be past its limit.
    contexts: list[Any] | None = Field(
        None,
        description="The passages. Each is a string, an object with a text field, or any JSON object or list",
        examples=[["The shop opens at nine."]],
    )
    question: str | list[Any] | None = Field(
        None, description="The question, or the conversation so far", examples=["When does it open?"]
    )
    answer: str | None = Field(None, examples=["It opens at ten."])
    messages: list[Any] | None = Field(
        None,
        description="A conversation. Without `answer`, its last assistant message is the answer",
        examples=[None],
    )
    threshold: Probability | None = Field(None, description="In place of the server's", examples=[None])
    min_confidence: Probability | None = Field(None, description="In place of the server's", examples=[None])


class Redact(Body):
    """A text to redact."""

    text: str = Field(examples=["Write to Ada Lovelace."])
    vault: StrictBool | dict[str, Any] | None = Field(
        None, description="true to start a vault, or the vault of an earlier reply", examples=[True]
    )
    keep_placeholders: StrictBool = Field(False, description="Leave the vault's own placeholders in the text")


class Restore(Body):
    """A text with placeholders, and the vault that gave them."""

    text: str = Field(examples=["Dear <PRIVATE_PERSON_1>,"])
    vault: dict[str, Any] = Field(examples=[{"format": 1, "values": {"<PRIVATE_PERSON_1>": "Ada Lovelace"}}])
    strict: StrictBool = Field(False, description="Refuse a placeholder that the vault never gave")


class Token(BaseModel):
    """One token of the answer."""

    token: str
    hallucination_score: float


class Stretch(BaseModel):
    """A part of a text."""

    start: int = Field(description="Offsets count Unicode code points, not bytes or UTF-16 units")
    end: int = Field(description="The offset after the last code point")
    text: str


class Typed(Stretch):
    """An unsupported part of the answer."""

    category: str | None = None
    subcategory: str | None = None
    reasoning: str | None = None
    rule: str | None = Field(None, description="The rule that flagged it, if the model did not")


class Span(Typed):
    """An unsupported part of the answer, as lettucedetect 0.2.3 reports it."""

    hallucination_score: float


class SentenceSpan(Typed):
    """An unsupported part of a sentence."""

    confidence: float | None = None


class Evidence(Stretch):
    """A part of a passage that is close to a sentence."""

    passage: int
    field: str | None = Field(None, description="The field of a passage object that it lies in")


class Sentence(Stretch):
    """The verdict on a sentence, list item or table row."""

    score: float
    flagged: bool
    spans: list[SentenceSpan]
    evidence: list[Evidence]
    working: list[str] = Field([], description="Present if a figure was cleared by working it out")


class Warned(BaseModel):
    """A reply."""

    warnings: list[str] = Field([], description="Present if there are any, such as for an unknown field")


class Tokens(Warned):
    """The answer's tokens."""

    predictions: list[Token]


class Spans(Warned):
    """The answer's unsupported spans."""

    predictions: list[Span]


class Sentences(Warned):
    """The answer's sentences."""

    predictions: list[Sentence]


class Masked(Stretch):
    """A value that was replaced."""

    label: str
    placeholder: str
    score: float


class Vault(BaseModel):
    """Each placeholder and its value, in clear. The server keeps no copy."""

    format: int
    values: dict[str, str]


class Redacted(Warned):
    """A text with placeholders for its personal data."""

    redacted_text: str
    detected_spans: list[Masked] = Field(description="Each holds the original text that it masks")
    vault: Vault | None = Field(None, description="Present if the request had one")


class Restored(Warned):
    """A text with its values back in place."""

    restored_text: str


class Refusal(BaseModel):
    """Why a request was not served."""

    detail: str
