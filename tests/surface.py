"""The public names, arguments, flags and routes. `python -m tests.surface` prints them for a release."""

import argparse
import inspect
import json
from importlib import import_module

NAMES = {
    "": "AsyncDetector DecodeOptions HallucinationData HallucinationDataset HallucinationDetector "
    "HallucinationSample LLMDetector PredictionError RayDetector RayRedactor RedactionResult Redactor "
    "RowWarning TransformerDetector Vault compare_runs redact score_file train_file "
    "FlaggedSentence InputError InputTypeError UnknownPlaceholderError UnknownPlaceholderWarning "
    "evaluate_file redact_file",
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
    for command in ("single", "score", "evaluate", "compare", "train", "redact", "restore", "serve"):
        parser = argparse.ArgumentParser()
        import_module(f"lettucedetect.cli.{command}").add_arguments(parser)
        found[f"lettucedetect {command}"] = [
            f"{flag} {choice}".strip()
            for action in parser._actions
            for flag in action.option_strings
            for choice in action.choices or [""]
        ]
    return found


def routes():
    """The fields of each route's request and reply. One that a request must have comes again with a "!"."""
    from starlette.testclient import TestClient

    from lettucedetect import AsyncDetector, Redactor, TransformerDetector
    from lettucedetect.serving.app import make_app
    from tests import fakes

    detector = TransformerDetector(model=fakes.constant(0.1), tokenizer=fakes.TOKENIZER, device="cpu")
    redactor = Redactor(fakes.tagger({}), tokenizer=fakes.TOKENIZER, device="cpu")
    api = TestClient(make_app(AsyncDetector(detector), redactor, None, 10_000)).get("/openapi.json").json()

    def fields(schema, path):
        if "$ref" in schema:
            schema = api["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        for inner in [*schema.get("anyOf", []), *filter(None, [schema.get("items")])]:
            yield from fields(inner, path)
        for name, inner in schema.get("properties", {}).items():
            yield f"{path}.{name}"
            if path == "request" and name in schema.get("required", []):
                yield f"{path}.{name}!"
            yield from fields(inner, f"{path}.{name}")

    def body(part):
        return part.get("content", {}).get("application/json", {}).get("schema", {})

    return {
        f"{method.upper()} {path}": [
            *fields(body(route.get("requestBody", {})), "request"),
            *fields(body(route["responses"]["200"]), "reply"),
        ]
        for path, methods in api["paths"].items()
        for method, route in methods.items()
    }


if __name__ == "__main__":
    entries = (
        f" {json.dumps(name)}: {json.dumps(value)}"
        for name, value in (signatures() | flags() | routes()).items()
    )
    print("{\n" + ",\n".join(entries) + "\n}")
