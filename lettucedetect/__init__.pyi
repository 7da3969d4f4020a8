from .datasets.hallucination_dataset import HallucinationDataset as HallucinationDataset
from .datasets.samples import HallucinationData as HallucinationData
from .datasets.samples import HallucinationSample as HallucinationSample
from .detectors.llm import LLMDetector as LLMDetector
from .detectors.transformer import TransformerDetector as TransformerDetector
from .jobs.compare import compare_runs as compare_runs
from .jobs.evaluate import evaluate_file as evaluate_file
from .jobs.ray.batches import RayDetector as RayDetector
from .jobs.ray.batches import RayRedactor as RayRedactor
from .jobs.redact import redact_file as redact_file
from .jobs.score import score_file as score_file
from .jobs.train import train_file as train_file
from .models.inference import HallucinationDetector as HallucinationDetector
from .redaction.redactor import Redactor as Redactor
from .redaction.redactor import redact as redact
from .redaction.restoring import UnknownPlaceholderError as UnknownPlaceholderError
from .redaction.restoring import UnknownPlaceholderWarning as UnknownPlaceholderWarning
from .redaction.results import DecodeOptions as DecodeOptions
from .redaction.results import RedactionResult as RedactionResult
from .redaction.vault import Vault as Vault
from .schema import InputError as InputError
from .schema import InputTypeError as InputTypeError
from .schema import PredictionError as PredictionError
from .schema import RowWarning as RowWarning
from .serving.detector import AsyncDetector as AsyncDetector
from .serving.filtering import FlaggedSentence as FlaggedSentence

__version__: str
