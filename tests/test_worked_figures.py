"""The rule on worked figures: sums, dates and conversions."""

import random
import re

import pytest

from lettucedetect.rules import units
from tests import fakes
from tests.ruling import BYTES, HOTEL, RETURNS, ROOM, findings_of, flagged, is_cleared, read_twins, workings


@pytest.mark.parametrize(
    ("template", "right", "wrong"),
    [
        ("3 × $12 = {}.", "$36", "$38"),
        ("**3 x $12** = **{}**", "$36", "$38"),
        ("- 42 schools / 3 = {}", "14 schools", "16 schools"),
        ("15% of $80 is {}.", "$12", "$13"),
        ("$80 - 15% = {}", "$68", "$65"),
        ("25 plus 3 is {}.", "28", "29"),
        ("You pay {} (2 × £165).", "£330", "£320"),
        ("$80 (room) + $15 (parking) = {}", "$95", "$96"),
        ("(80 − 60) / 80 × 100 = {}", "25%", "30%"),
        ("2 hours + 30 minutes = {}", "150 minutes", "140 minutes"),
        ("25p × 12 = {}", "£3", "£4"),
        ("10/3 = {}", "3.33", "3.53"),
        ("80,50 € + 15 € = {}", "95,50 €", "96,50 €"),
        ("30 days after February 15, 2026 is {}.", "March 17", "March 13"),
        ("10:15 + 90 minutes = {}", "11:45", "11:35"),
    ],
)
def test_shown_working(template, right, wrong):
    assert flagged(HOTEL, template.format(right)) == []
    assert flagged(HOTEL, template.format(wrong)) == [wrong]


@pytest.mark.parametrize(
    "answer",
    [
        "2x + 3 = 7",
        "x + 3 + 4 = 10",
        "-3 + 5 = 2",
        "2^3 + 1 = 9",
        "3 + 4 = 7 × 2 = 14",
        "7 / 2 = 3 remainder 1",
        "3 boxes of 12 + 4 = 40",
        "A wait of 3-5 days is 4 days on average.",
        "$80 + $15 + tax = $102.60",
        "A 2 x 4 is $9.",
        "1 / 0 = 5",
        "`i = 1 + 1 = 3`",
    ],
)
def test_what_is_no_wrong_working(answer):
    assert flagged(HOTEL, answer) == []


def test_wrong_working_that_a_passage_has_is_a_faithful_quotation():
    assert flagged(["The sign reads 2+2=5."], "It reads 2 + 2 = 5.") == []


def test_the_language_decides_what_a_full_stop_in_a_number_is():
    assert flagged(HOTEL, "1.000 € + 500 € = 1.500 €", lang="de") == []
    assert flagged(HOTEL, "1.000 € + 500 € = 1.600 €", lang="de") == ["1.600 €"]


ROWS = read_twins("worked_figures.jsonl")


@pytest.mark.parametrize("row", ROWS[::2], ids=lambda row: row["right"][:40])
def test_a_right_figure_is_cleared_and_its_wrong_twin_is_not(row):
    assert is_cleared(row, "right")
    assert not is_cleared(row, "wrong")


def test_most_wrong_twins_are_flagged_by_rule_and_no_right_figure_is():
    right, wrong = (
        [flagged(r["context"], r[key], r["question"]) for r in ROWS] for key in ("right", "wrong")
    )
    assert not any(right)
    assert sum(map(bool, wrong)) >= 85


BASKET = (
    '{"items": [{"qty": 4, "price": 8.5}, {"qty": 1, "price": 29.0}], "shipping": 4.95, "currency": "GBP"}'
)
CLAIMS = '[{"amount": 86.40}, {"amount": 142.00}, {"amount": 31.25}, {"amount": 18.00}]'
LEAVE = '{"allowance_days": 25, "carried_over_days": 3, "taken_days": 11, "booked_days": 4}'
ORDER = '{"placed": "2026-03-02", "delivered": "2026-03-06"} Return goods within 21 days of delivery.'
TEAM = "The plan is $14 per user per month. Annual billing gives 20% off."
WEBINAR = "The webinar starts at 15:00 UTC on 10 July 2026."
SHIPPING = "Orders ship in 2 working days."


@pytest.mark.parametrize(
    ("passage", "question", "template", "right", "wrong"),
    [
        (RETURNS[0], None, "You have until {}.", "March 17, 2026", "March 15, 2026"),
        (BASKET, "What's my total?", "It comes to {} with shipping.", "£67.95", "£66.95"),
        (CLAIMS, "What's the total?", "Your four expenses add up to {}.", "£277.65", "£267.65"),
        (LEAVE, "How much leave is left?", "You can still book {}.", "13 days", "16 days"),
        (TEAM, "What would 12 users cost?", "With annual billing it is {} a year.", "$1,612.80", "$1,712.80"),
        ("Gravy for 4 needs 300 ml.", "How much for 6 people?", "Use {}.", "450 ml", "500 ml"),
        (ROOM[0], "How much?", "Three nights at $80 plus the $15 parking makes {}.", "$255", "$250"),
        (ORDER, "When is my last day?", "The window closes on {}.", "March 27", "March 23"),
        (
            "It began on 15 January 2026 for 18 months.",
            None,
            "It ends on {}.",
            "14 July 2027",
            "14 June 2027",
        ),
        (
            "Discard it 28 days after opening.",
            "I opened it on 3 March.",
            "Use it until the {}.",
            "31st",
            "28th",
        ),
        (SHIPPING, "I ordered on Friday 2 October. When does it ship?", "On {}.", "6 October", "4 October"),
        ('{"date": "2026-08-13"}', None, "It is on {}, 13 August.", "Thursday", "Wednesday"),
        ("We open daily.", None, "13 August 2026 is a {}.", "Thursday", "Friday"),
        (WEBINAR, "When is it in Berlin?", "It starts at {} Berlin time.", "5 pm", "4 pm"),
        (WEBINAR, "I'm on UTC+5:30.", "It starts at {} your time.", "8:30 pm", "7:30 pm"),
        ("Support closes at 5 pm ET.", None, "Support closes at {} PT.", "2 pm", "3 pm"),
        ("It leaves at 09:47 and arrives at 13:22.", "How long is it?", "It takes {}.", "3h 35m", "3h 25m"),
        ("The pack is 56 cm tall.", None, "The pack is roughly {} tall.", "22 inches", "26 inches"),
    ],
)
def test_a_right_figure_has_a_working_and_a_wrong_one_is_flagged(passage, question, template, right, wrong):
    answer = template.format(right)
    assert flagged([passage], answer, question) == []
    assert any(working.endswith(f"= {right}") for working in workings([passage], answer, question))
    assert flagged([passage], template.format(wrong), question) == [wrong]


@pytest.mark.parametrize(
    ("passage", "question", "answer"),
    [
        (ROOM[0], "How much is it?", "If you had $110, that would do."),
        (ROOM[0], "How much is it?", "It comes to under $100."),
        (ROOM[0], "How much is it?", "It comes to about $100."),
        (ROOM[0], "Summarise the prices.", "The other two are listed, and it is half past ten."),
        (RETURNS[0], "When is my last day?", "You have until March 16."),
        (RETURNS[0], "When is my last day?", "I suggest posting it by March 10."),
        (RETURNS[0], "When did it come?", "It came in February 2026."),
        ("Bake it at 400°F.", "How hot?", "Set the oven to 200°C."),
        ("It starts at 15:00 and lasts 2 hours.", "When is it for me?", "It starts at 4 pm your time."),
        ('{"day": "Mon", "date": "2026-08-13"}', None, "It is on Monday, 13 August."),
        ("It is on Monday, 13 August 2026.", None, "It is on Monday, 13 August 2026."),
    ],
)
def test_what_may_be_right_is_left_to_the_model(passage, question, answer):
    assert flagged([passage], answer, question) == []


def test_a_total_may_come_before_its_parts():
    passages = ["Tea is $3. Soup is $7. Pie is $11. Fish is $19. Cake is $6. Wine is $23."]
    answer = "Your total is $69.\n- Tea: $3\n- Soup: $7\n- Pie: $11\n- Fish: $19\n- Cake: $6\n- Wine: $23"
    assert flagged(passages, answer, "How much?") == []
    assert "$3 + $7 + $11 + $19 + $6 + $23 = $69" in workings(passages, answer, "How much?")


def test_a_rules_flag_never_lowers_the_models_score(detect):
    detector = detect(fakes.constant(0.99), BYTES, rules=True, threshold=0.95)
    spans = detector.predict(ROOM, "Room and parking come to $105 a night.", output_format="spans")
    (span,) = [span for span in spans if span.get("rule")]
    assert (span["text"], span["confidence"]) == ("$105", pytest.approx(0.99))


@pytest.mark.parametrize(
    ("passages", "question", "answer"),
    [
        # The user's presumption, in another unit.
        (["Returns are taken for 30 days."], "Can I return it after 90 days?", "Yes, for three months."),
        # Unlike things are not added.
        (["The fee is $20. Delivery takes 5 days."], "How much is it?", "It comes to $25."),
        (["The fee is $20. The tax is €5."], "How much is it?", "It comes to $25."),
        # Parking was counted for one night of two.
        (ROOM, "How much is it for 2 nights?", "The room is $160, and with parking the total is $175."),
        # Nothing says that this fee was worked out.
        (["Rats cost £45, mice £35, ants £20 and moths £65."], None, "The fee for wasps is £80."),
        # The sentence names its start, and the working would need another.
        ([*RETURNS, "Ordered on 2026-02-10."], None, "It came on February 15, so you have until March 12."),
        (RETURNS, None, "It came on Monday, February 15."),
    ],
)
def test_a_coincidence_clears_nothing(passages, question, answer):
    assert [text for text in workings(passages, answer, question) if text != "$80 × 2 nights = $160"] == []


def test_among_many_numbers_few_wrong_totals_find_a_working():
    passages = [" ".join(f"Dish {chr(65 + n)} costs ${3 * n + 4}." for n in range(20))]
    totals = [f"That comes to ${total} in total." for total in range(20, 80)]
    assert sum(bool(workings(passages, total, "How much is it?")) for total in totals) <= 9


def test_an_answer_builds_on_its_own_working():
    passages = ["A king is $210 a night. Parking is $18 a night. Pets are $40 a stay. Linen is $7 a stay."]
    answer = "- Room: $210 × 2 = $420\n- Parking: $36\n- Pets: $40\n- Linen: $7\n\nTotal: $503"
    assert workings(passages, answer, "How much are 2 nights?") == [
        "$210 × 2 = $420",
        "$18 × 2 nights = $36",
        "$420 + $36 + $40 + $7 = $503",
    ]


@pytest.mark.parametrize(
    ("passage", "question", "answer"),
    [
        (
            "Parcels of up to 10 kg go free. Insurance covers $50. You may insure two parcels at once.",
            "Can I post a vase?",
            "Yes, if you wrap it well and mark the box. Insurance will be $100.",
        ),
        (
            "Leave is 16 weeks on full pay and 12 weeks on half pay. Give notice of leave 8 weeks ahead.",
            "Is my leave paid?",
            "Yes, all of it is paid, in full or in part. Give notice of your leave four weeks early.",
        ),
        (
            "The daily cash limit is £50.",
            "Could she take out £100 in a day?",
            "Yes, the daily cash limit would be £150.",
        ),
    ],
)
def test_a_figure_in_the_place_of_another_is_not_cleared_by_coincidence(passage, question, answer):
    assert workings([passage], answer, question) == []


@pytest.mark.parametrize(
    ("question", "answer", "working"),
    [
        ("Is there parking?", "Yes, there is a car park behind it. With the room, that comes to $95.", "$95"),
        ("Is there parking?", "Yes, there is a car park behind it. The room costs $65 more.", "$65"),
        (
            "How much are room and parking?",
            "Thank you for asking, I can help. Room and parking are $95.",
            "$95",
        ),
    ],
)
def test_a_result_is_cleared_in_a_later_sentence_too(question, answer, working):
    assert [found.split(" = ")[1] for found in workings(ROOM, answer, question)] == [working]


def test_a_worked_figure_that_a_passage_has_by_chance():
    passages = [*ROOM, "Vouchers are sold at $95."]
    assert workings(passages, "Room and parking come to $95.") == ["$80 + $15 = $95"]
    assert workings(passages, "A voucher comes to $95.") == []


def test_every_unit_converts_within_its_kind():
    first_of_kind = {}
    for unit in units._SPELLINGS:
        if unit.kind not in ("money", "share") and unit.name != "workday":
            first = first_of_kind.setdefault(unit.kind, unit.name)
            assert units.converted(units.converted(5, unit.name, first), first, unit.name) == pytest.approx(5)


PIECES = re.split(
    r"\s+",
    """0 1 2 7 12 0.0 999999999999999 1/2 ½ 1,5 1.000 $ $80 £0 15% 100% half twice a an day days month years
    hours minutes km m² sq ft °C kg business 29 February 31 2024 2023 2026-02-15 9999-99-99 31/12/2099 May
    23:59 24:00 7pm noon at + - x / * = ( ) is of after before total left about per each , . [1] [^2] [9] ²
    ``` ` a@b.example https://x.example/( +44 (passage 1) {"price": "qty": } million dozen and to Monday
    2024-02-29 the 31st UTC PT tomorrow when until need first "used": "limit": [ ] <sup>2</sup>""",
)


def test_any_text_gives_findings_inside_the_answer():
    choice = random.Random(0)

    def text(length):
        return " ".join(choice.choices(PIECES, k=length))

    for _ in range(150):
        answer = text(25)
        findings = findings_of([text(20), text(10)], answer, choice.choice([None, f"How much {text(6)}"]))
        assert all(0 <= start < end <= len(answer) for start, end, *_ in findings.flags + findings.clearings)
