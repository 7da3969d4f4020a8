"""The bundled detector on what a newcomer types first."""

import json
from pathlib import Path

import pytest

from lettucedetect import TransformerDetector
from lettucedetect.detectors.checkpoint import STARTER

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


@pytest.fixture(scope="module")
def starter():
    return TransformerDetector("starter")


@pytest.mark.real_model
@pytest.mark.parametrize("templated", [False, True])
@pytest.mark.parametrize(("context", "right", "fact", "mistake"), CASES)
def test_a_wrong_fact_is_flagged_and_a_right_one_left_alone(
    starter, templated, context, right, fact, mistake
):
    run = starter.predict_batch if templated else starter.predict_prompt_batch
    clean, flagged = run([context] * 2, [right, right.replace(fact, mistake)], output_format="spans")
    assert clean == []
    assert any(mistake.split()[-1] in span["text"] for span in flagged)


def test_it_is_small_and_the_docs_say_how_it_was_made():
    assert sum(file.stat().st_size for file in STARTER.iterdir() if file.is_file()) < 5_000_000
    record = json.loads((STARTER / "lettucedetect.json").read_text())
    page = (Path(__file__).parents[1] / "docs" / "models.md").read_text()
    assert (
        "--synthetic {synthetic} --listings --epochs {epochs} --max-length {max_length}".format(
            **record["run"]
        )
        in page
    )
    assert f"threshold of {record['threshold']}" in page
