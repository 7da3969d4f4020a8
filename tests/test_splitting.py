"""Where sentences end, in a whole text and in one that comes a little at a time."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lettucedetect.sentences.splitting import Splitter, pieces

# Sentences, with what lies between them.
TEXTS = [
    ["The pool opens at 7.[^1]", " ", "Breakfast costs 12 euros.[^2]"],
    ["It opens at 7.¹", " ", "It closes at 9.²˒³", " ", "It has 20 m².", " ", "Go."],
    ["It opens at 7. [2]", " ", "It closes at 9 [1].", " ", "It is warm.[1, 3][4]", " ", "Go. [1], [2]"],
    [
        "It opens. (passage 2)",
        " ",
        "It closes. (Source: Passages 1 and 3).",
        " ",
        "(It is warm.)",
        " ",
        "Go.",
    ],
    ["It is in the U.S.[1](https://a.example/B.Html)", " ", "Li et al. [2] say so.", " ", "[Book](x) now."],
    ['He said "Go." [1]', " ", "**Done.**[2]", " ", "Next"],
    ["停车免费。[1]", "", "早餐七点。¹", "", "好。"],
    ["He said 'Go. Don't stop.'", " ", "She said «Non. Jamais.» and left.", " ", "„Geh. Jetzt.“", " ", "End"],
    ["It wraps\r\nonto this line.", "\r\n", "So does,\nthis", "\n", "passage 2: not this"],
    ['A 5" pipe.', " ", 'A 6" pipe.', " ", "An open ( bracket.", " ", "It's fine! 😀"],
    ["Use ASP.NET or `a. B` at x.example/A.Html.", " ", "Ask ann.Lee@x.example today.", "", "Then wait."],
    ["In the U.S.", " ", "The U.S. Senate met.", "\n", "### **2. Title**"],
    ["```python", "\n", "import os", "\n", "print('A. B')", "\n", "```", "\n", "One.", " ", "Two."],
]
FRAGMENTS = [
    *"aB5.!?。…\n\r|*_`~'\"«»„“”‘’()[]^,¹中😀\ud800>-",
    *[
        " ",
        " ",
        ". ",
        ". ",
        "The",
        "word",
        "Dr.",
        "U.S.",
        "[1]",
        "(passage 2)",
        "(http:x)",
        "```",
        "\r\n",
        "1. ",
    ],
]


def fed(text, cuts, lang="en"):
    splitter, complete = Splitter(lang), []
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        complete += splitter.feed(text[start:end])
    return complete + splitter.close()


@pytest.mark.parametrize("expected", TEXTS)
def test_whole_or_a_character_at_a_time(expected):
    text = "".join(expected)
    assert [text[start:end] for start, end, _ in pieces(text)] == expected[::2]
    assert fed(text, range(len(text))) == pieces(text)


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(FRAGMENTS), min_size=8).map("".join),
    st.lists(st.integers(0, 60)).map(sorted),
    st.sampled_from(["en", "de", "cn"]),
)
def test_the_same_characters_give_the_same_pieces_however_they_are_cut(text, cuts, lang):
    assert fed(text, cuts, lang) == fed(text, range(len(text)), lang) == pieces(text, lang)


def test_the_kinds_of_pieces():
    text = "Hi.\n| a. B |\n````md\n```\n| x |\n````\n```a``` b"
    kinds = ["prose", "row", "fence", "code", "code", "code", "prose"]
    assert [piece.kind for piece in pieces(text)] == kinds


@pytest.mark.parametrize(
    ("text", "at_once", "after_a_pause"),
    [("It is. T", 1, 0), ("It is\n\n", 1, 0), ("It is. ", 0, 1), ("It is 24.", 0, 0), ("The U.S. ", 0, 0)],
)
def test_when_a_sentence_is_complete(text, at_once, after_a_pause):
    splitter = Splitter()
    assert (len(splitter.feed(text)), len(splitter.pause())) == (at_once, after_a_pause)
