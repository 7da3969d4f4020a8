"""What a step is asked to get right: each token, and each answer's highest score."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lettucedetect.training.steps import SOMEWHERE, Labelled

_CLASS_WEIGHTS = (1.0, 2.0)  # Unsupported tokens are the rare ones.
_ANSWER_WEIGHT = 4.0  # In tokens. One flagged token flags an answer, so its worst token counts for more.


def summed_loss(logits: Tensor, batch: Sequence[Labelled]) -> Tensor:
    """A sum, not a mean: a batch with few labelled tokens should move the weights little."""
    labels = torch.from_numpy(np.concatenate([row.labels for row in batch])).to(logits.device)
    logits, sizes = logits.float(), [len(row.labels) for row in batch]
    weights = logits.new_tensor(_CLASS_WEIGHTS)
    by_token = F.cross_entropy(logits, labels, weights, ignore_index=SOMEWHERE, reduction="sum")

    is_wrong = [bool(row.labels.any()) for row in batch]
    rows = zip((logits[:, 1] - logits[:, 0]).split(sizes), labels.split(sizes), is_wrong, strict=True)
    highest = []
    for odds, marks, has_mistake in rows:
        if has_mistake:  # Only a token that is part of the mistake can find it.
            odds = odds.masked_fill(marks == 0, -torch.inf)
        highest.append(odds.max())
    by_answer = F.binary_cross_entropy_with_logits(
        torch.stack(highest), logits.new_tensor(is_wrong), reduction="sum"
    )
    return by_token + _ANSWER_WEIGHT * by_answer
