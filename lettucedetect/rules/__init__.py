"""Check by rule what a small model can't: citations, literals and worked figures. No model is needed."""

from collections.abc import Sequence

from lettucedetect.inputs import Example
from lettucedetect.rules import citations, literals, masking
from lettucedetect.rules.findings import Findings, Flag
from lettucedetect.rules.known import WORKING_REACH, Known
from lettucedetect.rules.worked import WorkedFigures
from lettucedetect.sentences.splitting import Place, split


def apply_rules(example: Example, lang: str, places: Sequence[Place] | None = None) -> Findings:
    """Return what the rules find in one answer.

    Args:
        example: The answer and its sources.
        lang: The language of both.
        places: The only sentences that will be reported, as in a stream. Little before them is checked.
    """
    source, answer = example
    passages, question = (
        ([source], "") if isinstance(source, str) else (source.passages, source.question or "")
    )
    since = places[0][0] if places else 0
    sentences = [place for place in split(answer, lang) if place[1] > since - WORKING_REACH]

    # Each rule hides what it has read from the next, so that a phone number is no subtraction.
    text = masking.without_code_blocks(answer)
    found = literals.find_literals(text)
    invented = literals.not_held(found, text, "\n".join([*passages, question]))
    text = masking.without_inline_code(masking.without(text, ((item.start, item.end) for item in found)))
    markers = citations.find_markers(text)
    findings = citations.check_citations(example, markers, sentences, since, lang) if markers else Findings()
    text = masking.without(text, ((marker.start, marker.end) for marker in markers))
    worked = WorkedFigures(masking.without_list_numbers(text), Known(passages, question, lang)).check(
        sentences
    )

    findings.flags += [Flag(item.start, item.end, "literal") for item in invented] + worked.flags
    findings.clearings += worked.clearings
    return findings
