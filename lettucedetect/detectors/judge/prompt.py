"""What the judge is asked."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypedDict

from lettucedetect import checks, prompts
from lettucedetect.prompts import CATEGORIES, SUBCATEGORIES, Labels, Taxonomy

SYSTEM = "You check whether an answer is backed up by its source, and you reply in JSON."

_STRING, _NUMBER, _BOOLEAN = {"type": "string"}, {"type": "number"}, {"type": "boolean"}


class Shot(TypedDict):
    """One few-shot example."""

    source: object
    answer: object
    hallucination_list: object


def _object(**properties: object) -> dict[str, Any]:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def _taxonomy(include_taxonomy: Taxonomy) -> dict[str, Labels]:
    """Return the labels to choose from, by field. Your own categories get no default subcategories."""
    if not include_taxonomy:
        return {}
    categories, subcategories = prompts.resolve_taxonomy(include_taxonomy)
    if categories and not subcategories:
        return {"category": categories}
    return {"category": categories or CATEGORIES, "subcategory": subcategories or SUBCATEGORIES}


class Judge:
    """Builds the two questions: find unsupported parts, and verify the ones found."""

    _RULING = _object(text=_STRING, reasoning=_STRING, is_hallucination=_BOOLEAN)
    verify_schema = _object(verifications={"type": "array", "items": _RULING})

    def __init__(
        self,
        prompt_path: str | os.PathLike[str] | None,
        examples: Iterable[Shot],
        reasoning: bool,
        include_taxonomy: Taxonomy,
    ) -> None:
        self._template = prompts.read_template(
            prompt_path or prompts.FOLDER / "judge_prompt.txt", "context", "answer"
        )
        self._verify = prompts.read_template(prompts.FOLDER / "verify_prompt.txt")
        self._examples = "".join(
            f"<example>\nSource: {example['source']}\nAnswer: {example['answer']}\n"
            f"Parts to quote: {json.dumps(example['hallucination_list'], ensure_ascii=False)}\n</example>\n\n"
            for example in examples
        )
        fields: dict[str, tuple[object, str]] = {"text": (_STRING, "the quote")}
        if reasoning:
            fields["reasoning"] = _STRING, "one sentence that compares it with the source"
        for field, labels in _taxonomy(include_taxonomy).items():
            choices = "".join(
                f"\n  - {name}: {text}" if text else f"\n  - {name}" for name, text in labels.items()
            )
            fields[field] = {"type": "string", "enum": list(labels)}, f"one of{choices}"
        if reasoning:
            fields["confidence"] = _NUMBER, "from 0 to 1, how sure you are that it is not backed up"
            cleared = "false if your reasoning shows that it is backed up after all"
            fields["is_hallucination"] = _BOOLEAN, cleared

        self._format = (
            'Reply with JSON alone: {"hallucination_list": [...]}. The list is empty if all is backed up. '
        )
        if len(fields) == 1:
            item, self._format = _STRING, f"{self._format}Each entry is one quote, as a string."
        else:
            item = _object(**{name: kind for name, (kind, _) in fields.items()})
            self._format += "Each entry is an object with these fields:"
            self._format += "".join(f'\n- "{name}": {text}' for name, (_, text) in fields.items())
        self.schema = _object(hallucination_list={"type": "array", "items": item})

    def question(self, context: str, answer: str, lang: str) -> str:
        """Write the request to find the unsupported parts of an answer."""
        blocks = {"fewshot_block": self._examples, "response_format_block": self._format}
        language = prompts.LANGUAGES[lang][0]
        return self._template.safe_substitute(blocks, lang=language, context=context, answer=answer)

    def verify_question(self, context: str, answer: str, quotes: Sequence[str]) -> str:
        """Write the request to confirm or reject each quote."""
        return self._verify.substitute(
            context=context, answer=answer, spans=json.dumps(quotes, ensure_ascii=False)
        )


def read_examples(path: str | os.PathLike[str] | None) -> list[Shot]:
    """Read the few-shot examples in a JSON file, by default the built-in ones."""
    examples = json.loads(Path(path or prompts.FOLDER / "judge_examples.json").read_bytes())
    return checks.shaped(examples, list[Shot], f"{path}, a list of {{source, answer, hallucination_list}},")
