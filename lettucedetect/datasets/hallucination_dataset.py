"""Samples as training tensors, encoded exactly as inference encodes them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.utils.data import Dataset
from transformers import BatchEncoding, PreTrainedTokenizerBase

from lettucedetect import checks
from lettucedetect.datasets.samples import HallucinationData, HallucinationSample
from lettucedetect.engine.rows import encoder_for
from lettucedetect.schema import BadInput

__all__ = ["HallucinationData", "HallucinationDataset", "HallucinationSample"]

_IGNORED = -100


class HallucinationDataset(Dataset[dict[str, torch.Tensor]]):
    """Yields ``input_ids``, ``attention_mask`` and ``labels``.

    A label is -100 before the answer, 1 where a token overlaps a gold span, and 0 elsewhere.
    """

    def __init__(
        self,
        samples: Sequence[HallucinationSample],
        tokenizer: PreTrainedTokenizerBase,
        max_length: int = 4096,
    ) -> None:
        self.samples, self.tokenizer, self.max_length = samples, tokenizer, max_length

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        sample = self.samples[index]
        try:
            gold = checks.gold_spans(sample.labels, sample.answer)
            encoding, labels, offsets, first = self.prepare_tokenized_input(
                self.tokenizer, sample.prompt, sample.answer, self.max_length
            )
        except BadInput as error:
            error.row = index
            raise
        except (TypeError, ValueError) as error:
            raise type(error)(f"row {index}: {error}") from None
        labels[first:] = [
            int(any(left < end and start < right for start, end in gold))
            for left, right in offsets[first:].tolist()
        ]
        return {name: tensor[0] for name, tensor in encoding.items()} | {"labels": torch.tensor(labels)}

    @classmethod
    def prepare_tokenized_input(
        cls, tokenizer: PreTrainedTokenizerBase, context: str, answer: str, max_length: int = 4096
    ) -> tuple[BatchEncoding, list[int], torch.Tensor, int]:
        """Encode one pair, cutting the context if need be.

        Returns:
            The encoding as a batch of one, a list of -100 of its length, the offsets (length, 2) into
            each token's own text, and the index of the answer's first token.
        """
        encoder = encoder_for(tokenizer)
        prompt, reply = encoder.tokens(
            [checks.text("the prompt", context), checks.text("the answer", answer)]
        )
        row = encoder.truncated_pair(prompt.ids, reply.ids, max_length)
        before, read = len(row.pieces[0]), len(row.pieces[1])
        offsets = np.zeros((len(row), 2), np.int64)
        offsets[before : before + read] = prompt.offsets[:read]
        offsets[row.keep.start : row.keep.start + len(reply.ids)] = reply.offsets
        ids = torch.from_numpy(row.ids).long()[None]
        encoding = BatchEncoding({"input_ids": ids, "attention_mask": torch.ones_like(ids)})
        return encoding, [_IGNORED] * len(row), torch.from_numpy(offsets), row.keep.start
