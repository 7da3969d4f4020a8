"""Tiny real tokenizers and models, and the one hand-written fake model."""

import json
import string
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import (
    ModernBertConfig,
    ModernBertForTokenClassification,
    OpenAIPrivacyFilterConfig,
    OpenAIPrivacyFilterForTokenClassification,
    PreTrainedTokenizerFast,
)

CONTROLS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "<|endoftext|>"]
PAD, UNK, CLS, SEP = range(4)
WORDS = "sky is blue it red paris big cafe the a green evidence claim filler passage hi ada test bob".split()  # noqa: SIM905


DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs MPS")),
]


def _wrap(backend, framed=True, **options):
    backend.add_special_tokens(CONTROLS)
    if framed:
        backend.post_processor = processors.TemplateProcessing(
            single="[CLS] $A [SEP]",
            pair="[CLS] $A [SEP] $B:1 [SEP]:1",
            special_tokens=[("[CLS]", CLS), ("[SEP]", SEP)],
        )
    names = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **(names | options))


def _vocabulary(pieces):
    return {piece: index for index, piece in enumerate(dict.fromkeys([*CONTROLS, *pieces]))}


def word_tokenizer(**options):
    """WordPiece, as in BERT: one token for each of WORDS, one for each letter of other words."""
    letters = string.ascii_lowercase + string.digits
    pieces = [*WORDS, *letters, *string.punctuation, *(f"##{letter}" for letter in letters)]
    backend = Tokenizer(models.WordPiece(_vocabulary(pieces), unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer(lowercase=True)
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.decoder = decoders.WordPiece()
    return _wrap(backend, **options)


def byte_tokenizer(**options):
    """Byte-level with NFC, as in ModernBERT, but with no merges: one token a byte."""
    backend = Tokenizer(models.BPE(_vocabulary(sorted(pre_tokenizers.ByteLevel.alphabet())), []))
    backend.normalizer = normalizers.NFC()
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    return _wrap(backend, **options)


def whitespace_tokenizer():
    """Whole words, whose vocabulary can spell the control tokens."""
    backend = Tokenizer(models.WordLevel(_vocabulary(WORDS), unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return _wrap(backend)


TOKENIZER = word_tokenizer()


def id_of(word):
    return TOKENIZER.get_vocab()[word]


def words(count, seed=0):
    """A text of exactly ``count`` tokens."""
    picks = torch.randint(len(WORDS), (count,), generator=torch.Generator().manual_seed(seed))
    return " ".join(WORDS[pick] for pick in picks)


class Spy:
    """Records its calls. ``rule`` maps the ids to probabilities of class 1, or to whole logits."""

    def __init__(self, rule):
        self.rule, self.calls = rule, []

    def __call__(self, *, input_ids, attention_mask):
        self.calls.append((input_ids.clone(), attention_mask.clone()))
        found = self.rule(input_ids)
        return SimpleNamespace(logits=found if found.ndim == 3 else torch.stack([1 - found, found], -1).log())

    @property
    def shapes(self):
        return [tuple(ids.shape) for ids, _ in self.calls]

    @property
    def rows(self):
        return [
            row[real.bool()].tolist() for ids, mask in self.calls for row, real in zip(ids, mask, strict=True)
        ]


def flagging(**probabilities):
    """A spy that gives those words those probabilities, and 0.1 to the rest."""
    table = torch.full((400,), 0.1)
    for word, probability in probabilities.items():
        table[id_of(word)] = probability
    return Spy(lambda ids: table[ids])


def constant(probability):
    return Spy(lambda ids: torch.full(ids.shape, probability))


def tiny_config(**overrides):
    settings = {
        "vocab_size": 300,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 4,
        "num_attention_heads": 2,
        "pad_token_id": PAD,
        "bos_token_id": CLS,
        "cls_token_id": CLS,
        "eos_token_id": SEP,
        "sep_token_id": SEP,
    }
    return ModernBertConfig(**(settings | overrides))


def tiny_model(kind=ModernBertForTokenClassification, config=None, **overrides):
    """Random weights, large enough that attention and positions really change the output."""
    torch.manual_seed(0)
    model = kind(config or tiny_config(**overrides)).eval()
    with torch.no_grad():
        for name, weight in model.named_parameters():
            is_gain = weight.ndim == 1 and name.endswith("weight")
            weight.normal_(float(is_gain), 1.2 * weight.shape[-1] ** -0.5)
    return model


def tiny_filter(**overrides):
    """The architecture of openai/privacy-filter, with weights that bf16 holds exactly."""
    settings = {
        "vocab_size": 300,
        "hidden_size": 32,
        "intermediate_size": 32,
        "head_dim": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "num_local_experts": 6,
        "num_experts_per_tok": 2,
        "pad_token_id": id_of("is"),
        "eos_token_id": SEP,
    }
    model = tiny_model(
        OpenAIPrivacyFilterForTokenClassification, OpenAIPrivacyFilterConfig(**settings | overrides)
    )
    for name, weight in model.named_parameters():
        weight.data = weight.data if name.endswith("sinks") else weight.data.bfloat16().float()
    return model


def save(folder, model, tokenizer=TOKENIZER):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def probs(results):
    return [token["prob"] for tokens in results for token in tokens]


def places(spans):
    return [(span["start"], span["end"]) for span in spans]


def write_rows(path, rows):
    """Write JSONL; a string is written as the line itself."""
    Path(path).write_text("".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows))
    return path


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]


BIOES = ["O", *(f"{letter}-{name}" for name in ("private_person", "private_email") for letter in "BIES")]
BIO = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def tagger(tags, names=BIOES, tokenizer=TOKENIZER):
    """A spy that gives each listed token its tag, or its dict of logits by tag, and O to the rest."""
    table = torch.zeros(400, len(names))
    table[:, 0] = 10
    for token, tag in tags.items():
        logits = {tag: 10} if isinstance(tag, str) else tag
        table[tokenizer.get_vocab()[token]] = torch.tensor([logits.get(name, 0.0) for name in names])
    spy = Spy(lambda ids: table[ids])
    spy.config = SimpleNamespace(id2label=dict(enumerate(names)))
    return spy
