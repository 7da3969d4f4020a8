"""The bundled detector on what a newcomer types first."""

import json
import re
from pathlib import Path

import pytest

from lettucedetect import TransformerDetector
from lettucedetect.detectors.checkpoint import STARTER
from tests.fakes import parse_lines

ROOT = Path(__file__).parents[1]

# A context, a right rewording, and a fact in it with a wrong one to put there. Training has none of them.
CASES = [
    (
        "The ferry carries 240 passengers and 30 cars.",
        "There is room for 240 people on the ferry.",
        "240",
        "410",
    ),
    ("The library opened in 1962 and holds 80,000 books.", "It has been open since 1962.", "1962", "1975"),
    (
        "Marie Curie discovered polonium in 1898.",
        "Polonium was discovered by Marie Curie.",
        "Marie Curie",
        "Lise Meitner",
    ),
    ("Our support team is based in Leeds.", "Support works out of Leeds.", "Leeds", "Glasgow"),
    (
        "Water boils at 100 degrees Celsius at sea level.",
        "At sea level, the boiling point of water is 100 degrees.",
        "100",
        "90",
    ),
    ("Backups are kept for 14 days.", "We retain backups for 14 days.", "14", "30"),
    ("The Danube flows into the Black Sea.", "The river Danube ends in the Black Sea.", "Black", "Baltic"),
    ("A parking permit costs 85 pounds a year.", "The yearly price of a permit is 85 pounds.", "85", "58"),
    (
        '{"hotel": "Alder Inn", "rooms": 42, "pool": null}',
        "The Alder Inn has 42 rooms.",
        "42 rooms",
        "a pool",
    ),
]

# A context, an answer that gets it wrong at the given words, and one that is right.
READINGS = [
    ("Parking is free for guests.", "Parking is not free for guests.", "not", "Guests park for free."),
    (
        "Pets are not allowed in the hotel.",
        "Pets are allowed in the hotel.",
        "allowed",
        "The hotel bans pets.",
    ),
    ("The ticket includes lunch.", "The ticket does not include lunch.", "not", "Lunch is included."),
    ("Sales rose in March.", "Sales fell in March.", "fell", "Sales went up in March."),
    (
        "Builds now run nightly. Release managers must still approve every artifact before it ships.",
        "Artifacts no longer need approval.",
        "longer",
        "Artifacts still need approval.",
    ),
    ("The dose is 20 mg a day.", "The dose is 20 mcg a day.", "mc", "The daily dose is 20 mg."),
    ("The dose is 20 mg a day.", "The dose is 20 mcg a day.", "mc", "The dose is 20 milligrams a day."),
    ("The deal is worth $3 million.", "The deal is worth $3 billion.", "billion", "It is worth $3,000,000."),
    ("Acme bought Zenith.", "Zenith bought Acme.", "Zen", "Zenith was bought by Acme."),
    ("Some trains stop here.", "All trains stop here.", "All", "Some of the trains stop here."),
    ("It opens on 2024-03-05.", "It opens on May 5, 2024.", "May", "It opens on March 5, 2024."),
    ("Doors close at 14:00.", "Doors close at 4 pm.", "4", "Doors close at 2 pm."),
    ("The path is 2 km long.", "The path is 2 miles long.", "miles", "The path is 2,000 metres long."),
    ("The room costs 80 euros.", "The room costs **90 euros**.", "90", "The room costs **80 euros**."),
    (
        "Tea costs 2 euros and cake costs 4 euros.",
        "| Item | Price |\n|---|---|\n| Tea | 2 euros |\n| Cake | 7 euros |",
        "7",
        "| Item | Price |\n|---|---|\n| Tea | 2 euros |\n| Cake | 4 euros |",
    ),
]

RETURNS = "You can return most items within 30 days of delivery.", "Can I return things within 90 days?"
ROLES = "Editors can publish articles. Writers can save drafts.", "Who can publish?"
TRIAL = "The trial lasts 14 days.", "How long is the trial?"
CHILDREN = "Children under 12 must be with an adult.", "Can my 9-year-old go alone?"
# A passage, a question, an answer, and whether it is wrong.
CHATS = [
    (*RETURNS, "Yes, you can return things within 90 days.", True),
    (*ROLES, "Writers can publish articles.", True),
    (*TRIAL, "You get two weeks to try it. Have fun exploring!", False),
    (*CHILDREN, "No, I'm afraid she'll need a grown-up with her.", False),
]

# The cases that the starter gets wrong, by their context and whether it is a passage or a finished prompt.
# docs/models.md names each kind.
KNOWN_FAULTS = {
    ("Parking is free for guests.", "prompt"): "it flags the right rewording",
    ("Our support team is based in Leeds.", "passage"): "it flags the right rewording",
    ("Marie Curie discovered polonium in 1898.", "passage"): "its span ends inside the wrong name",
}


@pytest.fixture(scope="module")
def starter():
    return TransformerDetector("starter")


@pytest.fixture(params=["prompt", "passage"])
def run(request, starter, context):
    if reason := KNOWN_FAULTS.get((context, request.param)):
        request.applymarker(pytest.mark.xfail(reason=reason))
    return starter.predict_batch if request.param == "passage" else starter.predict_prompt_batch


@pytest.mark.real_model
@pytest.mark.parametrize(("context", "right", "fact", "mistake"), CASES)
def test_a_wrong_fact_is_flagged_and_a_right_one_left_alone(run, context, right, fact, mistake):
    clean, flagged = run([context] * 2, [right, right.replace(fact, mistake)], output_format="spans")
    assert clean == []
    assert any(mistake.split()[-1] in span["text"] for span in flagged)


@pytest.mark.real_model
@pytest.mark.parametrize(("context", "wrong", "words", "right"), READINGS)
def test_it_reads_negations_units_and_roles(run, context, wrong, words, right):
    clean, flagged = run([context] * 2, [right, wrong], output_format="spans")
    assert clean == []
    assert any(words in span["text"] for span in flagged)


@pytest.mark.real_model
@pytest.mark.parametrize(("context", "wrong", "words", "right"), READINGS[:5])
def test_it_reads_a_reversed_fact_beyond_its_local_layers_reach(starter, context, wrong, words, right):
    passages = [context, *(other for other, *_ in CASES[:8])]
    clean, flagged = starter.predict_batch([passages] * 2, [right, wrong], output_format="spans")
    assert clean == []
    assert any(words in span["text"] for span in flagged)


@pytest.mark.real_model
@pytest.mark.parametrize(("passage", "question", "answer", "is_wrong"), CHATS)
def test_it_judges_a_chat_answer(starter, passage, question, answer, is_wrong):
    assert bool(starter.predict([passage], answer, question, output_format="spans")) == is_wrong


@pytest.mark.real_model
@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_it_gets_the_sample_answers_right(precision):
    rows = parse_lines((ROOT / "examples" / "answers.jsonl").read_text())
    columns = ([row[key] for row in rows] for key in ("context", "answer", "question"))
    results = TransformerDetector("starter", precision=precision).predict_batch(
        *columns, output_format="spans"
    )
    assert [bool(spans) for spans in results] == [bool(row["labels"]) for row in rows]


def test_it_is_small_and_the_docs_give_its_threshold():
    assert sum(file.stat().st_size for file in STARTER.iterdir() if file.is_file()) < 25_000_000
    record = json.loads((STARTER / "lettucedetect.json").read_text())
    assert record["read_once"]
    assert record["rules"]
    assert f"threshold of {record['threshold']}" in (ROOT / "docs" / "models.md").read_text()


def test_each_set_of_the_recipe_is_credited():
    names = re.findall(r'^    "(\w+)": \(', (ROOT / "recipe" / "train_starter.py").read_text(), re.M)
    credits = (STARTER / "CREDITS.md").read_text()
    assert len(names) > 20
    assert [name for name in names if f"`{name}`" not in credits] == []
