"""The held-out split, and the labels of generated pairs."""

import json
import random
import re
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lettucedetect.inputs import Context, Example
from lettucedetect.training.pairs import Judged, Pair, hold_out
from lettucedetect.training.synthetic import listings, make_pairs, records
from lettucedetect.training.synthetic.listings import hours
from lettucedetect.training.synthetic.prose import Corpus
from lettucedetect.training.synthetic.writing import finish

PASSAGE = "The ferry to Holm carries 240 passengers daily. Dogs from Bergen travel free on deck 3 only."


def pair(source, answer="wrong", spans=((0, 1),), group=None):
    return Pair(
        Example(source if isinstance(source, str) else Context(source, None), answer), [*spans], group
    )


def drafted(make, count=300):
    """Each generated pair's evidence, its answer, and the answer with its spans blanked out."""
    for draft in (make() for _ in range(count)):
        made = finish(draft, random.Random(0))
        rest = answer = made.example.answer
        for start, end in made.spans:
            rest = rest[:start] + "#" * (end - start) + rest[end:]
        yield draft.evidence, answer, rest


@pytest.mark.parametrize(
    "make",
    [
        lambda source, n: pair([f"shared {source}", f"own {source} {n}"]),
        lambda source, n: pair(f"Answer this.\nQuestion {source}{n}?\nThe long passage of source {source}."),
        lambda source, n: pair(["in every row", f"own {source} {n}"], group=str(source)),
    ],
)
@given(seed=st.integers(0, 1000))
def test_no_source_is_on_both_sides(make, seed):
    pairs = [make(row // 3, row % 3)._replace(row=row) for row in range(60)]
    (training,), (held,) = hold_out([pairs], [0.15], random.Random(seed))
    assert (len(training), len(held)) == (51, 9)
    assert not {p.row // 3 for p in training} & {p.row // 3 for p in held}


def test_both_sides_get_spans_or_it_says_why_not():
    pairs = [pair([f"text {n}"], spans=[(0, 1)] * (n < 2)) for n in range(30)]
    for seed in range(10):
        assert all(any(p.spans for p in side) for (side,) in hold_out([pairs], [0.1], random.Random(seed)))
    with pytest.raises(ValueError, match="but 1 of the 29 found"):
        hold_out([pairs[1:]], [0.1], random.Random(0))


def test_each_file_gives_its_share_and_a_source_in_two_files_stays_whole():
    first, second = ([pair([f"{name} {n}"]) for n in range(size)] for name, size in (("a", 100), ("b", 20)))
    training, held = hold_out([first, second, first[:5]], [0.1, 0.1, 1], random.Random(0))
    assert list(map(len, held)) == [10, 2, 5]
    assert not any(p in training[0] for p in first[:5])


def test_a_verdict_on_a_whole_answer_never_labels_an_excerpt():
    answer = "The ferry carries 240 people. It has a cinema."
    assert Corpus([Judged(*pair([PASSAGE], answer, [(0, len(answer))]))], random.Random(0)).answers == []


def test_in_quotations_exactly_what_was_changed_is_labelled():
    other = "Bakers in Lyon start their ovens before sunrise."
    corpus = Corpus([pair([PASSAGE]), pair([other])], random.Random(0))
    found = list(drafted(corpus.quotation))
    for evidence, answer, rest in found:
        assert set(re.findall(r"\w+", rest.rpartition(": ")[2])) <= set(re.findall(r"\w+", evidence))
        assert not any(
            re.search(rf"\b{re.escape(answer[m.start() : m.end()])}\b", evidence)
            for m in re.finditer("#+", rest)
        )
    assert 50 < sum("#" in rest for *_, rest in found) < 250


def test_excerpts_keep_the_real_labels():
    answer = "The ferry carries 240 people. It has a cinema."
    corpus = Corpus([pair([PASSAGE], answer, [(37, 45)])], random.Random(0))
    found = list(drafted(corpus.excerpt))
    assert any("It has ########." in rest for *_, rest in found)
    assert not any("cinema" in rest for *_, rest in found)
    assert all("240" in evidence for evidence, _, rest in found if "240" in rest)


def test_the_users_records_give_right_and_wrong_values():
    rows = [{"sku": f"A{n}", "stock": {"count": 10 + n}, "colour": None if n else "teal"} for n in range(9)]
    table, rng = records.find([pair(f"Data: {json.dumps(row)}") for row in rows]), random.Random(0)
    found = list(drafted(lambda: records.draft(table, rng)))
    for evidence, _, rest in found:
        assert set(re.findall(r"A?\d+|teal", rest)) <= set(re.findall(r"A?\d+|teal", evidence))
    assert any("teal" in answer and '"colour": null' in evidence for evidence, answer, _ in found)


def test_a_claim_about_a_null_is_labelled():
    rng = random.Random(0)
    corpus = Corpus([], rng)
    nulls = [
        (answer, rest)
        for evidence, answer, rest in drafted(lambda: listings.draft(corpus, rng))
        if "'Music': None" in evidence
        and "music" in answer
        and not re.search("information [ao]|whether|details", answer)
    ]
    assert len(nulls) > 10
    assert not any("music" in rest for _, rest in nulls)


def test_hours_that_are_not_the_weeks_are_labelled():
    rng, week = random.Random(0), dict.fromkeys(hours.DAYS[:5], (9 * 60, 17 * 60))
    for _ in range(200):
        rest = re.sub("\x02.*?\x03", "", hours.describe(week, rng, "it"))
        assert set(re.findall(r"\d+", rest)) <= {"9", "5", "17", "00"}
        assert not re.search("seven days|every day|daily|Saturday", rest.partition("closed")[0])


def test_listings_are_made_only_when_asked_for():
    for asked in (False, True):
        made = chain(*make_pairs([pair([PASSAGE])], 150, random.Random(0), asked))
        assert any("attributes" in p.example.evidence for p in made) == asked


@given(st.text(), st.text(), st.integers(0, 99))
def test_any_text_gives_pairs_with_spans_inside_their_answers(context, answer, seed):
    made = make_pairs(
        [pair([context, PASSAGE + context], answer, [(0, len(answer) // 2)])], 40, random.Random(seed), True
    )
    made = list(chain(*made))
    assert len(made) == 40
    assert all(0 <= start < end <= len(p.example.answer) for p in made for start, end in p.spans)
