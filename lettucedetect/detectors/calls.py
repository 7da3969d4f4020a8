"""The type that each ``output_format`` gives, said once for the detectors and the facade."""

from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Literal, Protocol, TypeVar, cast, overload

from lettucedetect.detectors.base import Found
from lettucedetect.inputs import Passages, Questions
from lettucedetect.schema import Sentence, Span, Token

Call = TypeVar("Call")
Default = TypeVar("Default")
Texts = Iterable[str]
Sentences = Literal["sentences"]
Spans = Literal["spans"]
Tokens = Literal["tokens"]


def typed(_: type[Call]) -> Callable[[Callable[..., object]], Call]:
    """Gives a method a protocol's overloads. It stays the plain function."""
    return lambda method: cast(Call, method)


def with_spans_by_default(method: object, _: type[Call]) -> Call:
    """The same method, signature included, but for the default of ``output_format``."""
    old = cast(FunctionType, method)
    defaults = tuple("spans" if value == "tokens" else value for value in old.__defaults__ or ())
    new = FunctionType(old.__code__, old.__globals__, old.__name__, defaults, old.__closure__)
    new.__kwdefaults__, new.__annotations__ = old.__kwdefaults__, old.__annotations__
    return cast(Call, new)


# fmt: off
class Predict(Protocol[Default]):
    @overload
    def __call__(self, context: Passages, answer: str, question: str | None = ..., *,
                 min_confidence: float = ...) -> list[Default]: ...
    @overload
    def __call__(self, context: Passages, answer: str, question: str | None = ...,
                 output_format: Spans = ..., min_confidence: float = ...) -> list[Span]: ...
    @overload
    def __call__(self, context: Passages, answer: str, question: str | None = ...,
                 output_format: Sentences = ..., min_confidence: float = ...) -> list[Sentence]: ...
    @overload
    def __call__(self, context: Passages, answer: str, question: str | None = ...,
                 output_format: Tokens = ..., min_confidence: float = ...) -> list[Token]: ...
    @overload
    def __call__(self, context: Passages, answer: str, question: str | None = ...,
                 output_format: str = ..., min_confidence: float = ...) -> Found: ...


class PredictPrompt(Protocol[Default]):
    @overload
    def __call__(self, prompt: str, answer: str, *, min_confidence: float = ...) -> list[Default]: ...
    @overload
    def __call__(self, prompt: str, answer: str, output_format: Spans,
                 min_confidence: float = ...) -> list[Span]: ...
    @overload
    def __call__(self, prompt: str, answer: str, output_format: Sentences,
                 min_confidence: float = ...) -> list[Sentence]: ...
    @overload
    def __call__(self, prompt: str, answer: str, output_format: Tokens,
                 min_confidence: float = ...) -> list[Token]: ...
    @overload
    def __call__(self, prompt: str, answer: str, output_format: str = ...,
                 min_confidence: float = ...) -> Found: ...


class PredictPromptBatch(Protocol[Default]):
    @overload
    def __call__(self, prompts: Texts, answers: Texts, *, min_confidence: float = ...,
                 batch_size: int | None = ..., progress: bool | None = ...) -> list[list[Default]]: ...
    @overload
    def __call__(self, prompts: Texts, answers: Texts, output_format: Spans, min_confidence: float = ...,
                 batch_size: int | None = ..., *, progress: bool | None = ...) -> list[list[Span]]: ...
    @overload
    def __call__(self, prompts: Texts, answers: Texts, output_format: Sentences, min_confidence: float = ...,
                 batch_size: int | None = ..., *, progress: bool | None = ...) -> list[list[Sentence]]: ...
    @overload
    def __call__(self, prompts: Texts, answers: Texts, output_format: Tokens, min_confidence: float = ...,
                 batch_size: int | None = ..., *, progress: bool | None = ...) -> list[list[Token]]: ...
    @overload
    def __call__(self, prompts: Texts, answers: Texts, output_format: str = ..., min_confidence: float = ...,
                 batch_size: int | None = ..., *, progress: bool | None = ...) -> list[Found]: ...


class PredictBatch(Protocol[Default]):
    @overload
    def __call__(self, contexts: Iterable[Passages], answers: Texts, questions: Questions = ..., *,
                 min_confidence: float = ..., batch_size: int | None = ...,
                 progress: bool | None = ...) -> list[list[Default]]: ...
    @overload
    def __call__(self, contexts: Iterable[Passages], answers: Texts, questions: Questions = ...,
                 output_format: Spans = ..., min_confidence: float = ..., batch_size: int | None = ..., *,
                 progress: bool | None = ...) -> list[list[Span]]: ...
    @overload
    def __call__(self, contexts: Iterable[Passages], answers: Texts, questions: Questions = ...,
                 output_format: Sentences = ..., min_confidence: float = ..., batch_size: int | None = ..., *,
                 progress: bool | None = ...) -> list[list[Sentence]]: ...
    @overload
    def __call__(self, contexts: Iterable[Passages], answers: Texts, questions: Questions = ...,
                 output_format: Tokens = ..., min_confidence: float = ..., batch_size: int | None = ..., *,
                 progress: bool | None = ...) -> list[list[Token]]: ...
    @overload
    def __call__(self, contexts: Iterable[Passages], answers: Texts, questions: Questions = ...,
                 output_format: str = ..., min_confidence: float = ..., batch_size: int | None = ..., *,
                 progress: bool | None = ...) -> list[Found]: ...
