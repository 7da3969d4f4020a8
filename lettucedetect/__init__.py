"""Find the spans of an AI answer that its sources don't support.

The names in __init__.pyi load on first use, so importing the package does not import torch.
"""

import lazy_loader

__version__ = "0.4.0"
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.append("__version__")


def __getattr__(name: str) -> object:
    if name in ("HallucinationGenerator", "RAGFactChecker"):
        raise ImportError(f"{name} is part of lettucedetect 0.2.3 and is not provided by this rework")
    return _load(name)
