"""Labels that are kept apart from their answers: a review's file, or a judge's results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, tee
from typing import NamedTuple

from lettucedetect import checks
from lettucedetect.files.answers import AnswerFile, Item
from lettucedetect.files.columns import is_empty
from lettucedetect.files.earlier import scored_input
from lettucedetect.files.gold import Gold, JudgeFailed
from lettucedetect.files.outputs import check_target
from lettucedetect.files.results import is_of_this_release, read_results, read_run, settings_path
from lettucedetect.files.streams import Source, is_stream, name_of
from lettucedetect.schema import Result, Sentence, Span
from lettucedetect.wording import option

Label = Gold | ValueError | None  # A row's labels, or why they can't be used, or None if it has none.


class Identity(NamedTuple):
    """What is known of which answer a row holds. A result has only ``quotes`` from it."""

    row: int
    id: object
    answer: str | None
    question: str | None
    quotes: Sequence[Span | Sentence] = ()

    @classmethod
    def of_item(cls, item: Item) -> "Identity":
        """The identity of an input's row."""
        return cls(item.row, item.id, item.answer, item.question)

    @classmethod
    def of_result(cls, result: Result) -> "Identity":
        """The identity of a line of results."""
        pieces: list[Span | Sentence] = [*result.get("spans", []), *result.get("sentences", [])]
        return cls(result["row"], result.get("id"), None, None, [part for part in pieces if "text" in part])

    @property
    def name(self) -> str:
        return f"row {self.row}" if self.id is None else f"row {self.row} ({self.id})"

    def could_be(self, other: "Identity") -> bool:
        """Whether all that is known of both agrees, wherever the two rows stand."""
        if self.id is not None and other.id is not None and spelt(self.id) != spelt(other.id):
            return False
        if self.question and other.question and self.question != other.question:
            return False
        if self.answer is None:
            return other.answer is None or _are_in(self.quotes, other.answer)
        return _are_in(other.quotes, self.answer) if other.answer is None else self.answer == other.answer


def _are_in(quotes: Iterable[Span | Sentence], answer: str) -> bool:
    return all(quote["text"] == answer[quote["start"] : quote["end"]] for quote in quotes)


def spelt(id_: object) -> str:
    """7, "7" and 7.0 are one id, as a CSV file or pandas may have saved it."""
    return str(int(id_) if isinstance(id_, float) and id_.is_integer() else id_)


class _Entry(NamedTuple):
    identity: Identity
    label: Label


class LabelFile:
    """A judge's results, or labelled rows such as a review's.

    Args:
        source: What `score` wrote, or any file that has answers and labels.
        columns: For labelled rows, column names by role in place of the usual ones.
        split: For labelled rows, which split or sheet.
        encoding: For labelled rows, that of a text file.
        is_input: The answers to label are this very file's, so a review's rows count from its first line.
    """

    def __init__(
        self,
        source: Source,
        columns: Mapping[str, str | None] | None = None,
        split: str | None = None,
        encoding: str | None = None,
        is_input: bool = False,
    ) -> None:
        self.name = name_of(source)
        self.lacks_answers = False  # Results don't hold their answers, and their input may be gone.
        self._judged_digest: str | None = None
        if _holds_results(source):
            entries = self._read_results(source)
        else:
            entries = self._read_rows(AnswerFile(source, columns, split, encoding, ("labels",)), is_input)
        self._entries = self._without_repeats(entries)

    def match(self, rows: Iterable[Identity], name: str, digest: str | None) -> Iterator[Label]:
        """Yield each row's label. One that is for another answer is refused after the last row.

        Args:
            rows: The answers to label. They are found by id, or else by row number.
            name: Their file's name, for messages.
            digest: Their file's digest, if it is known. It matters only if `lacks_answers`.
        """
        unused = dict(enumerate(self._entries))
        by_row: dict[int, list[int]] = {}
        by_id: dict[str, list[int]] = {}
        for at, (identity, _) in unused.items():
            by_row.setdefault(identity.row, []).append(at)
            if identity.id is not None:
                by_id.setdefault(spelt(identity.id), []).append(at)

        clashes: dict[int, Identity] = {}
        for row in rows:
            candidates: Iterable[int] = by_row.get(row.row, [])
            if row.id is not None:
                # Ids can repeat, so a label at the same row comes first.
                in_place = [at for at in candidates if _may_share_id(self._entries[at].identity, row)]
                candidates = chain(in_place, by_id.get(spelt(row.id), []))
            label: Label = None
            for at in candidates:
                if at not in unused:
                    continue
                if unused[at].identity.could_be(row):
                    label = unused.pop(at).label
                    break
                clashes[at] = row
            yield label

        if refused := [clashes[at] for at in unused if at in clashes]:
            others = f", and so are those of {len(refused) - 1:,} more rows" if len(refused) > 1 else ""
            raise ValueError(
                f"{self.name} does not label {name}: the label for {refused[0].name} "
                f"is for another answer or question{others}"
            )
        self._check_unused([entry.identity for entry in unused.values()], name)
        self._check_digest(name, digest)

    def _check_unused(self, unused: Sequence[Identity], name: str) -> None:
        if len(unused) == len(self._entries):
            raise ValueError(f"{self.name} labels none of the rows of {name}")
        if unused:
            cause = f"{name} lacks {len(unused):,} of the rows that {self.name} labels"
            checks.warn(UserWarning(f"{cause}, such as its {unused[0].name}"))

    def _check_digest(self, name: str, digest: str | None) -> None:
        """A result that flags nothing quotes nothing, so only a digest ties it to its answer."""
        if not self.lacks_answers:
            return
        if not digest or not self._judged_digest:
            cause = f"{self.name} does not hold its answers"
            checks.warn(UserWarning(f"{cause}, so only ids and flagged text were checked against {name}"))
        elif digest != self._judged_digest:
            raise ValueError(
                f"{self.name} does not label {name}: it was made from other rows, and its input has changed "
                "or gone; have the judge score this file"
            )

    def _read_results(self, source: Source) -> Iterator[_Entry]:
        run, answers = read_run(source), scored_input(source)
        self.lacks_answers, self._judged_digest = answers is None, run.get("input", {}).get("sha256")
        judged = {item.row: Identity.of_item(item) for item in answers or ()}
        for result in read_results(source):
            identity = judged.get(result["row"]) or Identity.of_result(result)
            if not is_of_this_release(run):  # Earlier ones took another question from a conversation.
                identity = identity._replace(question=None)
            if "error" in result:
                yield _Entry(identity, JudgeFailed(f"the judge failed on it: {result['error']}"))
            elif result.get("empty") or (identity.answer is not None and not identity.answer.strip()):
                yield _Entry(identity, None)
            else:
                yield _Entry(identity, Gold([(span["start"], span["end"]) for span in result["spans"]]))

    def _read_rows(self, answers: AnswerFile, is_input: bool) -> Iterator[_Entry]:
        for item in answers:
            if item.error or item.answer is None:
                cause = item.error or f"{item.name} has no answer"
                raise ValueError(f"cannot read the labels in {self.name}: {cause}")
            identity = Identity.of_item(item)
            if item.reviewed_row is not None and not is_input:
                identity = identity._replace(row=item.reviewed_row)
            if is_empty(item.values.get("labels")):
                yield _Entry(identity, None)
                continue
            try:
                yield _Entry(identity, item.gold())
            except (TypeError, ValueError) as error:
                yield _Entry(identity, ValueError(f"in {self.name}, {error}"))

    def _without_repeats(self, entries: Iterable[_Entry]) -> list[_Entry]:
        """Two reviews of one report may have been joined into one file."""
        kept: dict[tuple[int, str, str | None], _Entry] = {}
        for entry in entries:
            identity = entry.identity
            first = kept.setdefault((identity.row, spelt(identity.id), identity.answer), entry)
            if repr(first.label) != repr(entry.label):
                raise ValueError(f"{self.name} has two different labels for {identity.name}; keep one")
        return list(kept.values())


def _may_share_id(first: Identity, second: Identity) -> bool:
    return first.id is None or spelt(first.id) == spelt(second.id)


def _holds_results(source: Source) -> bool:
    if is_stream(source):
        return False
    if settings_path(source).exists():
        return True
    with suppress(OSError, ValueError):  # Results that were piped to their file have no settings.
        first = next(read_results(source), None)
        return first is not None and "labels" not in first
    return False


class _LabelledApart(AnswerFile):
    """A file of answers whose rows get their labels from another file, and none from a column."""

    def __init__(
        self,
        source: Source,
        columns: Mapping[str, str | None],
        split: str | None,
        encoding: str | None,
        needs: Sequence[str],
        labels: Source,
    ) -> None:
        super().__init__(source, {**columns, "labels": None}, split, encoding, needs)
        self.columns = {role: name for role, name in self.columns.items() if role != "labels"}
        self._labels = LabelFile(labels, {"labels": columns.get("labels")})
        self._digest = self.survey()["sha256"] if self._labels.lacks_answers else None
        if not is_stream(source):  # One pass refuses the wrong labels before any model is loaded.
            for _ in self:
                pass

    def __iter__(self) -> Iterator[Item]:
        items, copies = tee(super().__iter__())
        labels = self._labels.match(map(Identity.of_item, copies), self.name, self._digest)
        for item, label in zip(items, labels, strict=True):
            yield replace(item, values=item.values | {"labels": label}, is_unlabelled=label is None)


def protect_labels(labels: Source | None, *outputs: Source | None) -> None:
    """Refuse an output that would replace the file of labels."""
    for output in outputs:
        if labels and output:
            check_target(output, [labels, settings_path(labels)], replace=True)


def open_labelled(
    source: Source,
    labels: Source | None,
    columns: Mapping[str, str | None],
    split: str | None,
    encoding: str | None,
    needs: Sequence[str] = ("source",),
) -> AnswerFile:
    """Open answers with their labels, which are in the file ``labels``, or else in a column."""
    if labels is not None:
        return _LabelledApart(source, columns, split, encoding, needs, labels)
    answers = AnswerFile(source, columns, split, encoding, needs)
    if "labels" not in answers.columns:
        naming = option('columns={"labels": ...}', "--labels-column")
        raise ValueError(
            f"{answers.name} has no labels column. Name one with {naming}, "
            f"or give a review's file or a judge's results as {option('labels=...')}"
        )
    return answers
