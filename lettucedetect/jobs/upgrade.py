"""Bring results that an earlier release saved up to date, so that their job can go on."""

from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any

from lettucedetect.files import parts, results
from lettucedetect.files.answers import AnswerFile, Item
from lettucedetect.files.earlier import as_it_was_scored
from lettucedetect.files.streams import Source
from lettucedetect.jobs.scorer import Scorer, results_for
from lettucedetect.schema import Result


def upgrade_results(
    output: Source, answers: AnswerFile, scorer: Scorer, run: dict[str, Any], in_parts: bool
) -> None:
    """Score again the saved rows that are now read differently, if the input itself is unchanged.

    It does nothing to this release's results, or to those of another input, which resuming then refuses.
    If it is killed, it can be run again.
    """
    saved = results.read_run(output)
    if not saved or results.is_of_this_release(saved):
        return
    earlier = as_it_was_scored(
        saved.get("input", {}), answers.source, answers.given_columns, answers.split, answers.encoding
    )
    if earlier is None:
        return

    replacements: dict[int, Result] = {}
    # Opening the results checks their rows, and that the settings are the same.
    open_output = parts.open_output if in_parts else results.open_output
    with open_output(output, run | {"input": saved["input"]}, resume=True) as (_, saved_rows):
        kept = min(saved_rows, run["input"]["rows"])
        stale = _stale_items(earlier, answers, kept)
        if in_parts:  # A cluster scores only whole stretches, so it goes on from the first such row.
            kept = next((item.row for item in stale), kept)
        else:
            for chunk, outcomes in scorer.chunks(stale, lambda: None):
                replacements |= {result["row"]: result for result in results_for(chunk, outcomes)}
    empty = {item.row: item for item in islice(answers, kept) if item.has_empty_answer}

    def upgraded(result: Result) -> Result | None:
        row = result["row"]
        if row >= kept:
            return None
        result = replacements.get(row, result)
        return results.marked_if_empty(empty[row], result) if row in empty else result

    rewrite = parts.rewrite if in_parts else results.rewrite
    rewrite(output, upgraded, run)


def _stale_items(earlier: AnswerFile, answers: AnswerFile, count: int) -> Iterator[Item]:
    """Those of the first ``count`` rows that the model would now see otherwise."""
    for item, before in zip(islice(answers, count), chain(earlier, repeat(None)), strict=False):
        if (
            before is None
            or answers.scored_text(item) != earlier.scored_text(before)
            or item.is_read_differently
        ):
            yield item
