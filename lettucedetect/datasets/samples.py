"""Labelled answers and their JSON form. Standard library only."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from typing import Any


@dataclass
class HallucinationSample:
    """An answer, its prompt, and its gold spans: ``labels`` is a list of ``{start, end, label}``."""

    prompt: str
    answer: str
    labels: list[dict[str, Any]]
    split: str
    task_type: str
    dataset: str
    language: str
    context_modality: str = "prose"
    category: str | None = None
    subcategory: str | None = None
    context: Any = None
    question: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """Return the sample as values that JSON can hold."""
        return asdict(self)

    @classmethod
    def from_json(cls, json_dict: dict[str, Any]) -> "HallucinationSample":
        """Build a sample from parsed JSON. Keys that are no field are passed over."""
        if missing := [given.name for given in fields(cls)[:5] if given.name not in json_dict]:
            raise ValueError(f"the sample has no {', '.join(missing)}")
        known = {f.name: json_dict[f.name] for f in fields(cls) if f.name in json_dict}
        defaults: dict[str, Any] = {"dataset": "unknown", "language": "en"}
        return cls(**defaults | known)


@dataclass
class HallucinationData:
    """A list of samples, stored as a JSON array."""

    samples: list[HallucinationSample]

    def to_json(self) -> list[dict[str, Any]]:
        """Return the samples as values that JSON can hold."""
        return [sample.to_json() for sample in self.samples]

    @classmethod
    def from_json(cls, json_dict: Iterable[dict[str, Any]]) -> "HallucinationData":
        """Build the samples from a parsed JSON array."""
        samples = []
        for row, value in enumerate(json_dict):
            try:
                samples.append(HallucinationSample.from_json(value))
            except ValueError as error:
                raise ValueError(f"row {row}: {error}") from None
        return cls(samples)
