"""All that decides a training run. A stopped run goes on only if none of it has changed."""

from collections.abc import Sequence
from dataclasses import dataclass

from lettucedetect import checks
from lettucedetect.wording import option

ENCODER_RATE = 8e-4  # The learning rate of an adapter on a plain encoder.
DETECTOR_RATE = 2e-4  # That of an adapter on a base that is already a detector, and has much to forget.
FULL_RATE = 3e-5  # That of all the weights.


@dataclass
class Settings:
    """The caller's checked choices, and what the base or a stopped run settles. The record stores them.

    Attributes:
        contrasts: False only in a run that began before there were twins among the synthetic pairs.
        starter: Whether the base is the bundled starter, which a later release may replace.
        rules: Whether the base, and so the new model, has the rules on by default.
    """

    full: bool
    synthetic: int
    epochs: int
    learning_rate: float
    step_tokens: int
    validation: float
    seed: int
    max_length: int
    lang: str
    weights: list[float]
    listings: bool
    read_once: bool
    contrasts: bool = True
    starter: bool = False
    rules: bool = False

    def __post_init__(self) -> None:
        self.synthetic = checks.whole_number("synthetic", self.synthetic)
        self.epochs = checks.positive_int("epochs", self.epochs)
        self.learning_rate = checks.positive_number("learning_rate", self.learning_rate)
        self.step_tokens = checks.positive_int("step_tokens", self.step_tokens)
        self.validation = checks.probability("validation", self.validation)
        self.seed = checks.whole_number("seed", self.seed)
        self.max_length = checks.positive_int("max_length", self.max_length)
        if self.validation == 1 or (self.validation == 0 and all(self.weights)):
            raise ValueError(f"validation must leave rows on both sides, got {self.validation!r}")


def default_rate(full: bool, is_detector: bool) -> float:
    """The learning rate where none is given."""
    if full:
        return FULL_RATE
    return DETECTOR_RATE if is_detector else ENCODER_RATE


def checked_weights(weights: Sequence[float] | None, files: int) -> list[float]:
    """One weight for each file. They are all 1 by default."""
    numbers = [1] * files if weights is None else list(checks.ordered("weights", weights))
    if len(numbers) != files:
        raise ValueError(
            f"{option('weights=...')} needs one number for each of the {files} files, got {len(numbers)}"
        )
    if not any(numbers):
        raise ValueError("training needs a file with a weight above 0")
    return [0.0 if weight == 0 else checks.positive_number("a weight", weight) for weight in numbers]
