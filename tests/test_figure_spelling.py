"""Figures of the sources in another spelling, and figures that misread them."""

import pytest

from tests.ruling import findings_of, flagged, workings

FLATS = (
    '[{"street": "Mill Lane", "rent": 1450, "free_from": "2027-06-01", "agency_share": 0.08},'
    ' {"street": "Quay Road", "rent": 1295, "free_from": "2027-05-15", "agency_share": 0.125}]'
)


def cleared_in(passage, answer):
    return [answer[start:end] for start, end, _ in findings_of([passage], answer).clearings]


@pytest.mark.parametrize(
    ("template", "own", "neighbours"),
    [
        ("The rent in Quay Road is {}.", "$1,295", "$1,450"),
        ("Quay Road is free from {}.", "May 15", "June 1"),
        ("In Quay Road the agency takes {}.", "12.5%", "8%"),
    ],
)
def test_a_respelt_figure_is_cleared_only_in_its_own_place(template, own, neighbours):
    assert cleared_in(FLATS, template.format(own)) == [own]
    assert cleared_in(FLATS, template.format(neighbours)) == []


@pytest.mark.parametrize("answer", ["It is $1,295.", "The rent is $1,295.", "Quay Road is $1295."])
def test_the_model_judges_a_figure_that_is_copied_or_that_no_word_places(answer):
    assert cleared_in(FLATS, answer) == []


def test_a_fraction_as_a_percentage_needs_no_working():
    passage = '{"list": "Press", "open_rate": 0.19, "click_rate": 0.11} Attachments may have one megabyte.'
    answer, question = "Its open rate is 19%.", "How big is the open rate?"
    assert flagged([passage], answer, question) == []
    assert workings([passage], answer, question) == []


@pytest.mark.parametrize(
    ("passage", "template", "right", "wrong"),
    [
        ('{"lease_ends": "2027-06-09"}', "Your lease ends on {}.", "June 9", "September 9"),
        ("The permit was issued on 21.10.2025.", "It dates from {}.", "21 October 2025", "21 January 2025"),
        ("The last bus leaves at 17:40.", "The last bus goes at {}.", "5:40 pm", "7:40 pm"),
        ("The last bus leaves at 17:40.", "The last bus goes at {}.", "5:40 pm", "5:40 am"),
        ("The bridge cost £4.2 million.", "It cost {}.", "£4,200,000", "£4.2 billion"),
        ("Attachments may have 25 MB.", "The limit is {}.", "25 megabytes", "25 GB"),
        ("The parcel weighs 3.4 kg.", "It weighs {}.", "3,400 g", "3.4 lb"),
    ],
)
def test_a_figure_whose_digits_are_misread(passage, template, right, wrong):
    for source in ([passage], passage):
        assert flagged(source, template.format(right)) == []
        assert flagged(source, template.format(wrong)) == [wrong]


@pytest.mark.parametrize(
    ("passage", "answer"),
    [
        ("Billing is monthly. You last paid on 2026-03-05.", "The next bill is on April 5."),
        ("The tour starts at 14:00 and takes 2 hours.", "You are back at 4 pm."),
        ("The cafe closes at 14:00 on weekdays. Sat: 16:00.", "At weekends the cafe closes at 4 pm."),
        ("The tour starts at 14:00.", "It starts at 14:00, so I suggest a taxi at 4 pm."),
        ("The town has 3 million visitors.", "Its 3 million visitors take 3 billion photos."),
        ("Delivery takes 5 days.", "It takes 5 business days."),
    ],
)
def test_what_is_no_misreading(passage, answer):
    assert flagged([passage], answer) == []


@pytest.mark.parametrize(
    ("answer", "cleared"),
    [
        ("Take 20 milligrams.", ["milligrams"]),
        ("Take 20 mg.", []),
        ("Take 20 grams.", []),
        ("Take 30 milligrams.", []),
    ],
)
def test_a_unit_in_other_words_is_cleared_without_its_number(answer, cleared):
    clearings = findings_of(["The dose is 20 mg."], answer).clearings
    assert [answer[start:end] for start, end, _ in clearings] == cleared
