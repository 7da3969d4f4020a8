"""Test your own code around a detector, with no download. Run it with pytest."""

from types import SimpleNamespace

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from lettucedetect import HallucinationDetector

VOCABULARY = {"[PAD]": 0, "[UNK]": 1, "[CLS]": 2, "[SEP]": 3, "green": 4}


def tiny_tokenizer():
    backend = Tokenizer(models.WordLevel(VOCABULARY, unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]")


class Spy:
    """A model is anything that takes these two tensors and returns logits of shape (rows, length, 2)."""

    def __init__(self):
        self.shapes = []

    def __call__(self, input_ids, attention_mask):
        self.shapes.append(tuple(input_ids.shape))
        flagged = input_ids == VOCABULARY["green"]
        return SimpleNamespace(logits=5.0 * torch.stack([~flagged, flagged], dim=-1))


def test_three_answers_take_two_forwards():
    spy = Spy()
    detector = HallucinationDetector(model=spy, tokenizer=tiny_tokenizer(), batch_size=2)

    answers = ["Blue", "It is green", "Mostly blue"]
    found = detector.predict_prompt_batch(["The sky is blue"] * 3, answers, output_format="spans")

    assert [[span["text"] for span in spans] for spans in found] == [[], ["green"], []]
    assert spy.shapes == [(2, 10), (1, 8)]
