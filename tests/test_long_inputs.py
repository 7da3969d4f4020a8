"""Nothing of a long context or answer goes unread."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lettucedetect.engine.batching import windows
from tests.fakes import SEP, TOKENIZER, Spy, byte_tokenizer, constant, flagging, id_of, places, probs, words


def needs_evidence():
    """Flags "claim" in every row that lacks "evidence"."""

    def rule(ids):
        supported = (ids == id_of("evidence")).any(1, keepdim=True)
        return torch.where((ids == id_of("claim")) & ~supported, 0.9, 0.1)

    return Spy(rule)


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("templates")
    (folder / "summary_prompt_en.txt").write_text("hi ${text} bob")
    return folder


@pytest.mark.parametrize(("max_length", "chunks"), [(176, 4), (70, 11)])
@pytest.mark.parametrize(
    ("support", "merge", "spans"),
    [("evidence", "min", []), ("sky", "min", [(2, 7)]), ("evidence", "max", [(2, 7)])],
)
def test_support_in_any_chunk_counts(detect, bare, max_length, chunks, support, merge, spans):
    passages = ["filler " * 18] * 31
    passages[17] = "filler " * 17 + support
    spy = needs_evidence()
    detector = detect(spy, max_length=max_length, chunk_merge=merge, templates=bare)
    assert places(detector.predict(passages, "a claim", output_format="spans")) == spans
    assert len(spy.rows) == chunks


def test_passages_are_packed_greedily_into_renumbered_templates(detect, bare):
    spy = constant(0.1)
    detect(spy, max_length=46, templates=bare).predict(
        [f"{word} " * 17 for word in ("sky", "red", "big")], "it"
    )
    assert [TOKENIZER.decode(row, skip_special_tokens=True).replace(" :", ":") for row in spy.rows] == [
        f"hi passage 1: {'sky ' * 17}passage 2: {'red ' * 17}bob it",
        f"hi passage 1: {'big ' * 17}bob it",
    ]


@pytest.mark.parametrize("question", [None, "is it", words(300).replace("evidence", "sky")])
def test_evidence_at_the_end_of_an_oversized_passage_is_read(detect, question):
    spy = needs_evidence()
    assert (
        detect(spy, max_length=256).predict(["filler " * 900 + "evidence"], "a claim", question, "spans")
        == []
    )
    assert max(length for _, length in spy.shapes) <= 256


@pytest.mark.parametrize("length", [124, 400])
@pytest.mark.parametrize("place", [0, 150, 299])
def test_every_answer_token_meets_all_of_the_context(detect, length, place):
    context, answer = ["filler"] * 300, "claim " * length
    detector = detect(needs_evidence(), max_length=128, overflow="window")
    assert places(detector.predict(" ".join(context), answer, output_format="spans")) == [
        (0, len(answer) - 1)
    ]
    context[place] = "evidence"
    assert probs([detector.predict(" ".join(context), answer)]) == pytest.approx([0.1] * (length + 1))
    assert detector.predict_prompt(" ".join(context), answer, "spans") == []


@given(
    passages=st.lists(st.integers(1, 150), min_size=1, max_size=5),
    answer=st.integers(0, 150),
    max_length=st.integers(24, 160),
)
def test_chunked_results_line_up_with_the_original(detect, bare, passages, answer, max_length):
    context, text = [words(length, length) for length in passages], words(answer)
    spy = flagging(red=0.9, sky=0.7, it=0.6)
    chunked, whole = (
        detect(spy, max_length=max_length, templates=bare),
        detect(flagging(red=0.9, sky=0.7, it=0.6)),
    )
    for output_format in ("tokens", "spans"):
        assert chunked.predict(context, text, None, output_format) == whole.predict(
            context, text, None, output_format
        )
    assert all(len(row) <= max_length and row.count(SEP) == 2 for row in spy.rows)


def test_no_character_of_a_passage_is_lost_between_windows(detect, bare):
    tokenizer, spy = byte_tokenizer(), constant(0.1)
    passage = "".join(map(chr, range(0x4E00, 0x4F00)))
    detect(spy, tokenizer, max_length=90, templates=bare).predict(passage, "a")
    assert set(passage) <= set("".join(tokenizer.decode(row) for row in spy.rows))


def test_chunks_of_all_rows_share_batches(detect, bare):
    spy = constant(0.1)
    detect(spy, max_length=30, templates=bare).predict_batch([[words(15)] * 3] * 4, ["red"] * 4, batch_size=6)
    assert [rows for rows, _ in spy.shapes] == [6, 6]


def test_work_grows_linearly_with_the_context(detect):
    def tokens_read(passages):
        spy = constant(0.1)
        detect(spy, max_length=512).predict([words(100)] * passages, "red")
        return sum(map(len, spy.rows))

    assert tokens_read(400) == pytest.approx(10 * tokens_read(40), rel=0.02)


def test_a_text_over_the_limit_is_refused_at_once(detect):
    spy = constant(0.1)
    with pytest.raises(ValueError, match="row 0: the prompt has 2,000,001 characters"):
        detect(spy).predict_prompt("a" * 2_000_001, "red")
    with pytest.raises(ValueError, match=r"row 1: the context .* max_chars=10"):
        detect(spy, max_chars=10).predict_batch(["sky", ["filler", "filler"]], ["red"] * 2)
    with pytest.raises(ValueError, match="2 contexts and 2 answers and 1 questions"):
        detect(spy).predict_batch(["sky"] * 2, ["red"] * 2, ["why"])
    assert spy.calls == []


@given(length=st.integers(0, 500), size=st.integers(1, 100), share=st.floats(0, 0.5))
def test_windows_tile_the_sequence_and_keep_a_margin(length, size, share):
    overlap, items = int(size * share), range(length)
    found = windows(length, size, overlap)
    assert [item for window in found for item in items[window.owned]] == list(items)
    for read, owned in found:
        assert read.stop - read.start <= size
        assert read.start == 0 or owned.start - read.start >= overlap // 2
        assert read.stop == length or read.stop - owned.stop >= overlap // 2
