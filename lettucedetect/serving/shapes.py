"""The HTTP API's bodies, for checking requests and for the OpenAPI page."""

from pydantic import BaseModel, Field


class Check(BaseModel):
    contexts: list[str] = Field(examples=[["The shop opens at nine."]])
    question: str | None = Field(None, examples=["When does it open?"])
    answer: str = Field(examples=["It opens at ten."])


class Text(BaseModel):
    text: str = Field(examples=["Write to Ada Lovelace."])


class Token(BaseModel):
    token: str
    hallucination_score: float


class Stretch(BaseModel):
    start: int
    end: int
    text: str


class Typed(Stretch):
    category: str | None = None
    subcategory: str | None = None
    reasoning: str | None = None


class Span(Typed):
    hallucination_score: float


class SentenceSpan(Typed):
    confidence: float | None = None


class Evidence(Stretch):
    passage: int


class Sentence(Stretch):
    score: float
    flagged: bool
    spans: list[SentenceSpan]
    evidence: list[Evidence]


class Warned(BaseModel):
    warnings: list[str] = Field([], description="Present if the answer was checked in an unusual way")


class Tokens(Warned):
    predictions: list[Token]


class Spans(Warned):
    predictions: list[Span]


class Sentences(Warned):
    predictions: list[Sentence]


class Masked(Stretch):
    label: str
    placeholder: str


class Redacted(BaseModel):
    redacted_text: str
    detected_spans: list[Masked] = Field(description="Each holds the original text that it masks")


class Refusal(BaseModel):
    detail: str
