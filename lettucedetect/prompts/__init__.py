"""Prompt templates, and the names and descriptions of the kinds of hallucination."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template

Labels = dict[str, str | None]
Taxonomy = bool | Sequence[str] | Mapping[str, object] | None

FOLDER = Path(__file__).parent

# Each language's name, and its word for a passage.
LANGUAGES = {
    "en": ("English", "passage"),
    "de": ("German", "Passage"),
    "fr": ("French", "passage"),
    "es": ("Spanish", "pasaje"),
    "it": ("Italian", "brano"),
    "pl": ("Polish", "fragment"),
    "cn": ("Chinese", "段落"),
    "hu": ("Hungarian", "szövegrészlet"),
}

CATEGORIES: Labels = {
    "contradiction": "The sources say something different.",
    "fabricated_reference": "It cites or names a thing that appears nowhere in the sources.",
    "unsupported_addition": "It adds information that the sources neither give nor rule out.",
}

SUBCATEGORIES: Labels = {
    "entity": "The name of a person, place, organisation or product.",
    "temporal": "A date, a time, a duration or the order of events.",
    "numerical": "A count, an amount or a measurement.",
    "value": "The value of a field, setting or parameter.",
    "relational": "How two things are linked, such as cause, ownership or rank.",
    "identifier": "The name of a function, variable or file, or a code or ID.",
    "section": "A pointer to a part of a document.",
    "attribute": "A property or quality of something.",
    "claim": "A whole statement of fact.",
    "behavior": "What a system or a piece of code does.",
    "elaboration": "Extra detail or explanation.",
    "subjective": "An opinion or a judgement.",
    "unspecified": "None of the other kinds.",
}


def read_template(path: str | os.PathLike[str], *required: str) -> Template:
    """Read a template, unstripped. One that lacks a required ``${slot}`` would drop input unseen."""
    template = Template(Path(path).read_text(encoding="utf-8-sig"))
    if missing := set(required) - set(template.get_identifiers()):
        raise ValueError(f"the template {path} lacks the slot ${{{min(missing)}}}")
    return template


def resolve_taxonomy(include_taxonomy: Taxonomy) -> tuple[Labels | None, Labels | None]:
    """Turn ``include_taxonomy`` into (categories, subcategories), with None for a default set.

    The default categories are contradiction, fabricated_reference and unsupported_addition. The default
    subcategories are entity, temporal, numerical, value, relational, identifier, section, attribute, claim,
    behavior, elaboration, subjective and unspecified.

    Args:
        include_taxonomy: True or False for the defaults, a list of names to pick categories, ``{name:
            description}`` for your own categories, or ``{"categories": {...}, "subcategories": {...}}`` for
            your own of both.
    """
    if include_taxonomy is None or isinstance(include_taxonomy, bool):
        return None, None
    both = {"categories", "subcategories"}
    if isinstance(include_taxonomy, Mapping) and include_taxonomy.keys() <= both:
        return _labels(include_taxonomy.get("categories")), _labels(include_taxonomy.get("subcategories"))
    return _labels(include_taxonomy), None


def _labels(labels: object) -> Labels | None:
    if isinstance(labels, list | tuple):
        labels = {name: CATEGORIES.get(name) or SUBCATEGORIES.get(name) for name in labels}
    if labels is not None and not isinstance(labels, Mapping):
        raise TypeError(f"include_taxonomy must be a bool, a list of names or a dict, got {labels!r}")
    return dict(labels) if labels else None
