from .base import BaseDetector as BaseDetector
from .factory import make_detector as make_detector
from .llm import LLMDetector as LLMDetector
from .transformer import TransformerDetector as TransformerDetector
