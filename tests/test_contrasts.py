"""Twin pairs: one is right, one is wrong, and they differ on one side only."""

import random
import re

import pytest

from lettucedetect.detectors.chunking import Chunker
from lettucedetect.detectors.prompt_utils import Formatter
from lettucedetect.engine.rows import encoder_for
from lettucedetect.training import steps
from lettucedetect.training.synthetic import make_pairs
from lettucedetect.training.synthetic.contrasts import amounts, edits, lexicon, written
from lettucedetect.training.synthetic.writing import unmarked
from tests import fakes


@pytest.mark.parametrize(
    "make",
    [
        written.claim,
        written.action,
        written.roles,
        written.quality,
        written.amount,
        written.conversion,
        written.converse,
    ],
)
def test_written_twins_are_whole_sentences_that_share_one_side(make):
    rng = random.Random(0)
    for _ in range(1500):
        right, wrong = make(rng).twins(rng)
        assert right.answer == unmarked(right.answer)
        assert wrong.answer != unmarked(wrong.answer)
        assert (right.evidence == wrong.evidence) != (right.answer == unmarked(wrong.answer)), (right, wrong)
        assert not re.search(r"\$[a-z]|[\[\]~\ue000-\ue003]|2:[a-z]", "".join(map(str, [*right, *wrong])))


def test_edits_of_a_real_sentence():
    sentence = "On Monday, Holm was ordered to pay Bergen 40 million before the harbour opened to the public."
    rng, wrongs = random.Random(0), set()
    for contrast in filter(None, (edits.edited(sentence, sentence, rng) for _ in range(300))):
        right, wrong = contrast.twins(rng)
        assert re.findall(r"[A-Z]\w+|\d+|\w+illion", right.evidence) == re.findall(
            r"[A-Z]\w+|\d+|\w+illion", right.answer
        )
        if wrong.evidence == sentence:
            wrongs.add(" ".join(re.findall("\x02(.*?)\x03", wrong.answer)))
    assert {"was not ordered", "after", "billion", "Bergen Holm", "closed"} <= wrongs


def test_every_spelling_of_a_time_or_a_duration_means_the_same():
    def minutes(text):
        if named := {"noon": 720, "midday": 720, "midnight": 1440}.get(text):
            return named % 1440
        hour, minute, half = re.fullmatch(r"(\d+):?(\d*) ?(\w*)", text.lower()).groups()
        return (int(hour) % 12 + 12 * (half == "pm") if half else int(hour)) * 60 + int(minute or 0)

    rng = random.Random(0)
    for _ in range(200):
        x, y = (set(map(minutes, spellings)) for spellings in amounts.slots("time", rng).values())
        assert len(x) == len(y) == 1
        assert x != y
    hours = [own for _ in range(600) for own in amounts.slots("duration", rng).values() if "1.5 hours" in own]
    assert {text for own in hours for text in own} == {"1.5 hours", "90 minutes", "90 min"}


def test_verbs_are_inflected():
    assert list(lexicon.forms("deny").values()) == ["deny", "denies", "denied", "denied"]
    assert list(lexicon.forms("take over").values()) == ["take over", "takes over", "took over", "taken over"]


def test_twins_stay_in_one_batch():
    rng, chunker = random.Random(0), Chunker(encoder_for(fakes.TOKENIZER), 500, Formatter("en", None))
    units, _ = steps.label(make_pairs([], 100, rng), chunker)
    batches = [batch for step in steps.plan([(units[:1], 1)], units[1:], 1, 300, rng) for batch in step]
    home = {id(row): at for at, batch in enumerate(batches) for row in batch}
    assert sum(len(unit) == 2 for unit in units) > 30
    assert all(len({home[id(row)] for row in unit}) == 1 for unit in units)


def test_about_half_of_the_pairs_are_distant_and_twins_alike():
    rng, chunker = random.Random(0), Chunker(encoder_for(fakes.TOKENIZER), 500, Formatter("en", None))
    units = steps.distanced(steps.label(make_pairs([], 200, rng), chunker)[0], rng)
    gaps = [{getattr(row, "gap", 0) for row, _ in unit} for unit in units]
    assert all(len(own) == 1 for own in gaps)
    assert 0.3 < gaps.count({0}) / len(gaps) < 0.6
