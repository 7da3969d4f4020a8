"""What the judge is asked, and how its replies are read."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from lettucedetect import prompts
from lettucedetect.prompts import Labels

SYSTEM = "You check whether an answer is backed up by its source, and you reply in JSON."

_TYPES = {"text": str, "reasoning": str, "category": str, "subcategory": str, "is_hallucination": bool}
_STRING, _BOOLEAN = {"type": "string"}, {"type": "boolean"}

Item = dict[str, Any]


class UnreadableReply(ValueError):
    """The reply is not the JSON that was asked for."""


def _object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _taxonomy(include_taxonomy: Any) -> dict[str, Labels]:
    """The labels to choose from, by field. The default subcategories go with the default categories only."""
    if not include_taxonomy:
        return {}
    categories, subcategories = prompts.resolve_taxonomy(include_taxonomy)
    if categories and not subcategories:
        return {"category": categories}
    return {
        "category": categories or prompts.CATEGORIES,
        "subcategory": subcategories or prompts.SUBCATEGORIES,
    }


class Judge:
    """Builds the two questions: find unsupported parts, and verify the ones found."""

    verify_schema = _object(
        verifications={
            "type": "array",
            "items": _object(text=_STRING, reasoning=_STRING, is_hallucination=_BOOLEAN),
        }
    )

    def __init__(
        self,
        prompt_path: str | os.PathLike[str] | None,
        examples: Iterable[Item],
        reasoning: bool,
        include_taxonomy: Any,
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
        fields: dict[str, tuple[Any, str]] = {"text": (_STRING, "the quote")}
        if reasoning:
            fields["reasoning"] = _STRING, "one sentence that compares it with the source"
        for field, labels in _taxonomy(include_taxonomy).items():
            choices = "".join(f"\n  - {name}{f': {text}' if text else ''}" for name, text in labels.items())
            fields[field] = {"type": "string", "enum": list(labels)}, f"one of{choices}"
        if reasoning:
            fields["confidence"] = (
                {"type": "number"},
                "from 0 to 1, how sure you are that it is not backed up",
            )
            fields["is_hallucination"] = (
                _BOOLEAN,
                "false if your reasoning shows that it is backed up after all",
            )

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
        return self._template.safe_substitute(
            lang=prompts.LANGUAGE_NAMES[lang],
            context=context,
            answer=answer,
            fewshot_block=self._examples,
            response_format_block=self._format,
        )

    def verify_question(self, context: str, answer: str, quotes: Sequence[str]) -> str:
        return self._verify.substitute(
            context=context, answer=answer, spans=json.dumps(quotes, ensure_ascii=False)
        )


def read_examples(path: str | os.PathLike[str] | None) -> list[Item]:
    """The few-shot examples in a JSON file, by default the built-in ones."""
    examples = json.loads(Path(path or prompts.FOLDER / "judge_examples.json").read_bytes())
    needed = {"source", "answer", "hallucination_list"}
    if not isinstance(examples, list) or not all(
        isinstance(e, dict) and needed <= e.keys() for e in examples
    ):
        raise ValueError(
            f"{path} must hold a JSON list of objects with source, answer and hallucination_list"
        )
    return examples


def parse(reply: Any, key: str) -> list[Item]:
    """The items under ``key``, each an object with at least ``text``."""
    if not isinstance(reply, str) or not reply.strip():
        raise UnreadableReply("it was empty or a refusal")
    for candidate in (reply, *re.findall(r"```(?:json)?(.*)```", reply, re.DOTALL | re.IGNORECASE)):
        try:
            parsed = json.loads(candidate)
        except ValueError:
            continue
        if not isinstance(parsed, dict) or not isinstance(parsed.get(key), list):
            raise UnreadableReply(f"it had no list named {key}")
        return [_item(entry) for entry in parsed[key]]
    raise UnreadableReply("it was not JSON, or was cut off")


def _item(entry: Any) -> Item:
    entry = {"text": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, dict) or entry.get("text") is None:
        raise UnreadableReply("an entry had no text")
    item = {name: entry[name] for name in (*_TYPES, "confidence") if entry.get(name) is not None}
    for name, value in item.items():
        if name == "confidence":
            if type(value) not in (int, float) or value != value:
                raise UnreadableReply("an entry's confidence was not a number")
            item[name] = float(min(max(value, 0), 1))
        elif not isinstance(value, _TYPES[name]):
            raise UnreadableReply(f"an entry's {name} had the wrong type")
    return item
