"""Find an answer's citations, and check that each names a passage which holds the claim's evidence."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lettucedetect import prompts
from lettucedetect.inputs import Context, Example
from lettucedetect.rules.findings import Clearing, Doubt, Findings, Flag
from lettucedetect.rules.units import unit_of
from lettucedetect.sentences.evidence import Sources
from lettucedetect.sentences.splitting import Place, trimmed

_NAMES = "|".join(["passage", "source", "document", "doc", *(word for _, word in prompts.LANGUAGES.values())])
_NAME = rf"(?i:(?:{_NAMES})s?)[ _]?#?"
_NAME_IN_BRACKETS = rf"(?i:(?:{_NAMES}|ref|reference|citation)s?)[.:]?[ _]?#?"
_NUMBER = r"[0-9]{1,2}(?![0-9])"
_NUMBERS = rf"{_NUMBER}(?: ?(?:, and|[,;&–-]|and|or) ?(?:\^|{_NAME})?{_NUMBER}){{0,9}}"
_RAISED = "¹²³⁴⁵⁶⁷⁸⁹⁰"
_MARKER = re.compile(
    rf"\[\[(?P<doubled>{_NUMBER})\]\]|\\?\[(?P<plain>{_NUMBERS})\\?\]"
    rf"|(?:\[\^|【|\[{_NAME_IN_BRACKETS})(?P<marked>{_NUMBERS})(?:†[^\]】]{{0,40}})?[\]】]"
    rf"|(?<=[^\W\d]{{4}}|...[.,;:!?])<sup>(?P<tagged>{_NUMBERS})</sup>"
    rf"|\( ?(?i:(?:see|from|per|also|as|according|to|in|on|based|[a-z]+ed) ){{0,3}}"
    rf"(?:[Ss]ources?: )?{_NAME}(?P<named>{_NUMBERS})"
    r"(?:[,:][^()\n]{1,20})?\)"
    rf"|(?P<raised>[{_RAISED}]{{1,2}}(?:[,˒][{_RAISED}]{{1,2}}){{0,9}})(?![\w⁄/])"
    rf"|\b(?:[Pp]assage|(?<=ccording to )(?:[Ss]ource|[Dd]ocument)) (?P<mentioned>{_NUMBER})(?![.,:]?[0-9])"
)
# A label opens a line and gives a number to the text after it: "[2]", "passage 2:" or '<doc id="2">'.
_LABEL = re.compile(
    rf"(?m)^[ \t#*-]{{0,8}}(?:\[(?:\^|{_NAME})?({_NUMBER})\]|{_NAME}\[?({_NUMBER})\]? ?(?:[:(*]|$)"
    rf"|<\w+ (?:id|index)=[\"']?({_NUMBER}))"
)
_ID_FIELD = re.compile(rf"""(?i)\b(?:\w{{1,12}}_)?(?:id|index|ref|rank|source)["']?: ?["']?({_NUMBER})""")
_VARIABLE = re.compile(
    r"[a-z]|.*[_.].*|.*[a-z][A-Z].*|items?|arr(?:ay)?|list|lst|arg[sv]|data|rows?|values|nums|parts|match|results?"
)
_BEFORE_A_LIST = re.compile(
    r"(?i)(?:[=(\[,]|\b(?:is|are|be|of|returns?|gives?|list|array|range|interval)) ?$"
)
_WORD_BEFORE = re.compile(r"(?:[^\W\d][\w.]*)?[^\W\d]\w*$")
_CLAUSE_END = re.compile(r"[.,;:!?](?!\w)|\[|[ \t]*(?:\r?\n|$)")
_LEAD_IN = re.compile(r"(?i)[\W_]*(?:according to|per|based on|as \w+ in)")
_INSTRUCTIONS = re.compile(r"\s*You(?: are|['’]re) [^.\n]{0,80}\b(?:assistant|agent|(?:chat)?bot)\b")
_NEXT_RECORD = re.compile(r"\}\s*,\s*\{")
_LIST_ITEM = re.compile(r"(?m)^([0-9]{1,2})[.)] ")
_BETWEEN_MARKERS = re.compile(r"[ ,;]{0,3}")
_MOST_DOUBTS = 32  # Each costs a row of the model, so this bounds what one answer can cost.
_CLOSE_ENOUGH = 0.9  # Cited passages that match this well, beside the best passage, hold the evidence too.


class Marker(NamedTuple):
    """A citation as it is written. One that only mentions a passage in prose ends no claim."""

    start: int
    end: int
    numbers: list[int]
    is_mention: bool


def find_markers(answer: str) -> list[Marker]:
    """Return what reads as a citation in an answer whose code is hidden."""
    return [
        Marker(match.start(), match.end(), _numbers(match), bool(match["mentioned"]))
        for match in _MARKER.finditer(answer)
        if _is_citation(match)
    ]


def check_citations(
    example: Example, markers: list[Marker], sentences: Sequence[Place], since: int, lang: str
) -> Findings:
    """Flag the markers that name no passage, and doubt those whose claim has its evidence elsewhere.

    Args:
        example: The answer and its sources.
        markers: The answer's markers.
        sentences: The places of the answer's sentences.
        since: Markers before this place are not checked.
        lang: The language of the sources.
    """
    findings = Findings()
    passages = _numbered_passages(example.source)
    if not passages:
        return findings
    # The numbers of an answer's own footnotes, and of those in the sources, are not those of passages.
    foreign = _footnotes(example.source, passages) | _footnotes_of_answer(example.answer, passages)
    markers = [marker for marker in markers if marker.is_mention or foreign.isdisjoint(marker.numbers)]
    index, numbers = None, list(passages)
    for claim, group in _claims(example.answer, markers, sentences):
        if group[0].start < since:
            continue
        missing = [marker for marker in group if not passages.keys() >= set(marker.numbers)]
        findings.flags += [Flag(marker.start, marker.end, "citation") for marker in missing]
        if missing or claim is None:
            continue
        index = index or Sources(list(passages.values()), lang)
        cited = sorted({number for marker in group for number in marker.numbers})
        text, place = example.answer[claim[0] : claim[1]], (group[0].start, group[-1].end)
        matches = {numbers[at]: score for at, score in index.passage_scores(text).items()}
        best = max(matches.values(), default=0.0)
        if best and max(matches.get(number, 0.0) for number in cited) >= _CLOSE_ENOUGH * best:
            findings.clearings.append(Clearing(*place))
        elif best and len(findings.doubts) < _MOST_DOUBTS:
            source = _only(example.source, [passages[number] for number in cited])
            findings.doubts.append(Doubt(place, claim, Example(source, text)))
    return findings


def _numbers(match: re.Match[str]) -> list[int]:
    written = unicodedata.normalize("NFKC", match[match.lastgroup or 0])
    numbers: list[int] = []
    for first, last in re.findall(r"([0-9]+)(?: ?[–-] ?([0-9]+))?", written):
        numbers += range(int(first), max(int(first), int(last or 0)) + 1)
    return numbers


def _is_citation(match: re.Match[str]) -> bool:
    """Tell a citation from an index, a list of numbers and a power."""
    before = match.string[max(match.start() - 40, 0) : match.start()]
    word = _WORD_BEFORE.search(before)
    if match["raised"]:
        if word:
            return len(word[0]) > 3 and not unit_of(word[0])
        return bool(re.search(r"[.,;:!?\"”’%。] ?$|[^\W\d] $", before))
    if not match["plain"] and not match["doubled"]:
        return True
    numbers = _numbers(match)
    if 0 in numbers or (numbers != sorted(set(numbers)) and len(numbers) > 3):
        return False
    if word and word[0].isascii():
        ends_clause = _CLAUSE_END.match(match.string, match.end())
        return bool(ends_clause) and not _VARIABLE.fullmatch(word[0]) and "=" not in before
    if before.endswith("]"):
        return not re.search(r"(?:\b[a-z]|matrix|grid|_\w+)\[\w+\]$|\[(?:0|[a-z]|['\"].*)\]$", before)
    is_list = _BEFORE_A_LIST.search(before) and not re.search(r"\], ?$", before)
    return not is_list or (len(numbers) == 1 and not before.rstrip().endswith(("=", "[")))


def _numbered_passages(source: str | Context) -> dict[int, str]:
    """Return the passages by the numbers that an answer would cite.

    Labels in the text decide, where there are any. Otherwise passages count from 1, but for a system
    prompt, and a finished prompt has none.
    """
    texts = [source] if isinstance(source, str) else source.passages
    labelled: dict[int, str] = {}
    for text in texts:
        labels = list(_LABEL.finditer(text))
        if any(not label[1] for label in labels):
            labels = [label for label in labels if not label[1]]  # Beside "passage 2:", "[7]" is a footnote.
        is_list_of_references = len(texts) > 1 and len(labels) == 1 and text[: labels[0].start()].strip()
        if labels and not is_list_of_references:
            ends = [label.start() for label in labels[1:]] + [len(text)]
            for label, end in zip(labels, ends, strict=True):
                number = int(label[label.lastindex or 0])
                labelled[number] = labelled.get(number, "") + text[label.start() : end]
    if isinstance(source, str) or len(labelled) >= max(len(texts) - 1, 1):
        return labelled
    return dict(enumerate((text for text in texts if not _INSTRUCTIONS.match(text)), 1)) | labelled


def _footnotes(source: str | Context, passages: dict[int, str]) -> set[int]:
    """Return the numbers that the sources use themselves, in markers or as the ids of records."""
    numbers = set()
    for text in passages.values():
        label = _LABEL.match(text)
        body = text[label.end() :] if label else text
        for match in _MARKER.finditer(body):
            if not match["mentioned"] and (not match["raised"] or _is_citation(match)):
                numbers.update(_numbers(match))
    for position, text in enumerate([] if isinstance(source, str) else source.passages, 1):
        ids = {int(number) for number in _ID_FIELD.findall(text)}
        if ids != {position}:
            numbers |= ids
        # One passage may hold all the results of a search, and the answer may then count those.
        if records := len(_NEXT_RECORD.findall(text)):
            numbers.update(range(1, records + 2))
        if len(passages) == 1:
            numbers.update(map(int, _LIST_ITEM.findall(text)))
    return numbers


def _footnotes_of_answer(answer: str, passages: dict[int, str]) -> set[int]:
    """Return the numbers that the answer defines in a list of its own, where they could be passages."""
    return {int(label[1]) for label in _LABEL.finditer(answer) if label[1]} & passages.keys()


def _claims(
    answer: str, markers: list[Marker], sentences: Sequence[Place]
) -> Iterator[tuple[Place | None, list[Marker]]]:
    """Yield each run of markers with its claim: its sentence up to it, from the run before.

    After words such as "according to", the claim is the rest of the sentence.
    """
    groups: list[list[Marker]] = []
    for marker in markers:
        if marker.is_mention:
            yield None, [marker]
        elif groups and _BETWEEN_MARKERS.fullmatch(answer, groups[-1][-1].end, marker.start):
            groups[-1].append(marker)
        else:
            groups.append([marker])
    starts, done = [start for start, _ in sentences], 0
    for number, group in enumerate(groups, 1):
        at = bisect_right(starts, group[0].start - 1) - 1
        start, end = trimmed(answer, max(starts[at] if at >= 0 else 0, done), group[0].start)
        opens_line = "\n" in answer[end : group[0].start]
        if at >= 0 and _LEAD_IN.fullmatch(answer, start, end):
            next_start = groups[number][0].start if number < len(groups) else len(answer)
            if next_start >= sentences[at][1] > group[-1].end:
                start, end = trimmed(answer, group[-1].end, sentences[at][1])
        has_words = re.search(r"[^\W\d]{2}", answer[start:end])
        yield (start, end) if has_words and not opens_line else None, group
        done = group[-1].end


def _only(source: str | Context, cited: list[str]) -> str | Context:
    """Return the source with the cited passages alone. A prompt keeps what stands before its first label."""
    if isinstance(source, Context):
        return source._replace(passages=cited)
    label = _LABEL.search(source)
    return source[: label.start() if label else 0] + "".join(cited)
