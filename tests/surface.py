"""The public names, arguments and flags. `python -m tests.surface` prints them, to record a release."""

import argparse
import inspect
import json
from importlib import import_module

NAMES = {
    "": "DecodeOptions HallucinationData HallucinationDataset HallucinationDetector HallucinationSample "
    "LLMDetector PredictionError RayDetector RayRedactor RedactionResult Redactor RowWarning "
    "TransformerDetector redact score_file train_file",
    ".datasets.hallucination_dataset": "HallucinationData HallucinationDataset HallucinationSample",
    ".datasets.ragtruth": "load_ragtruth",
    ".detectors": "BaseDetector LLMDetector TransformerDetector make_detector",
    ".detectors.base": "BaseDetector",
    ".detectors.factory": "make_detector",
    ".detectors.llm": "LLMDetector",
    ".detectors.llm_client": "LLMClient OpenAIClient make_llm_client",
    ".detectors.prompt_utils": "PromptUtils",
    ".detectors.taxonomy_head": "TaxonomyTyper resolve_taxonomy",
    ".detectors.transformer": "TransformerDetector",
    ".models.evaluator": "evaluate_detector_char_level evaluate_detector_example_level "
    "evaluate_detector_example_level_batch print_metrics",
    ".models.inference": "HallucinationDetector",
}


def arguments(function):
    """As they are written in a signature. Keywords that are passed on come last, as "**"."""
    written = []
    for name, given in inspect.signature(function).parameters.items():
        default = "" if given.default is given.empty else f"={given.default!r}"
        marks = {given.KEYWORD_ONLY: f"*{name}{default}", given.VAR_KEYWORD: "**", given.VAR_POSITIONAL: "*"}
        written.append(marks.get(given.kind, name + default))
    return written


def signatures():
    found, seen = {}, set()
    for module, names in NAMES.items():
        for name in names.split():
            value = getattr(import_module(f"lettucedetect{module}"), name)
            found[name] = arguments(value)
            for method in dir(value) if inspect.isclass(value) and value not in seen else ():
                member = getattr(value, method)
                if not method.startswith("_") and (inspect.isfunction(member) or inspect.ismethod(member)):
                    found[f"{name}.{method}"] = arguments(member)
            seen.add(value)
    return found


def flags():
    found = {}
    for command in ("single", "score", "evaluate", "train", "redact"):
        parser = argparse.ArgumentParser()
        import_module(f"lettucedetect.cli.{command}").add_arguments(parser)
        found[f"lettucedetect {command}"] = [
            f"{flag} {choice}".strip()
            for action in parser._actions
            for flag in action.option_strings
            for choice in action.choices or [""]
        ]
    return found


if __name__ == "__main__":
    entries = (
        f" {json.dumps(name)}: {json.dumps(value)}" for name, value in (signatures() | flags()).items()
    )
    print("{\n" + ",\n".join(entries) + "\n}")
