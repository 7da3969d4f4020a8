"""Find the spans of an AI answer that its sources don't support.

Names load on first use, so importing the package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lettucedetect.schema import PredictionError, RowWarning

if TYPE_CHECKING:
    from lettucedetect.datasets.hallucination_dataset import HallucinationDataset
    from lettucedetect.datasets.samples import HallucinationData, HallucinationSample
    from lettucedetect.detectors.llm import LLMDetector
    from lettucedetect.detectors.transformer import TransformerDetector
    from lettucedetect.jobs.ray.batches import RayDetector, RayRedactor
    from lettucedetect.jobs.score import score_file
    from lettucedetect.jobs.train import train_file
    from lettucedetect.models.inference import HallucinationDetector
    from lettucedetect.redaction.redactor import Redactor, redact
    from lettucedetect.redaction.results import DecodeOptions, RedactionResult

__version__ = "0.3.0"
__all__ = [
    "DecodeOptions",
    "HallucinationData",
    "HallucinationDataset",
    "HallucinationDetector",
    "HallucinationSample",
    "LLMDetector",
    "PredictionError",
    "RayDetector",
    "RayRedactor",
    "RedactionResult",
    "Redactor",
    "RowWarning",
    "TransformerDetector",
    "__version__",
    "redact",
    "score_file",
    "train_file",
]

_HOMES = {
    "DecodeOptions": "redaction.results",
    "HallucinationData": "datasets.samples",
    "HallucinationDataset": "datasets.hallucination_dataset",
    "HallucinationSample": "datasets.samples",
    "LLMDetector": "detectors.llm",
    "HallucinationDetector": "models.inference",
    "RayDetector": "jobs.ray.batches",
    "RayRedactor": "jobs.ray.batches",
    "RedactionResult": "redaction.results",
    "Redactor": "redaction.redactor",
    "TransformerDetector": "detectors.transformer",
    "redact": "redaction.redactor",
    "score_file": "jobs.score",
    "train_file": "jobs.train",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in ("HallucinationGenerator", "RAGFactChecker"):
        raise ImportError(f"{name} is part of lettucedetect 0.2.3 and is not provided by this rework")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
