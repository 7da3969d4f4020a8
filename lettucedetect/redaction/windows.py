"""Score texts of any length through overlapping windows."""

from collections.abc import Sequence

import numpy as np
import torch

from lettucedetect.engine.batching import windows
from lettucedetect.engine.engine import Engine
from lettucedetect.engine.rows import Encoder, Floats, Ints

_FLOOR = -1e6  # Keeps some legal path finite even where a model rules tags out.


def stitched_scores(engine: Engine, encoder: Encoder, texts: Sequence[Ints], size: int) -> dict[int, Floats]:
    """Return the log-probabilities (tokens, tags) of each text that has tokens, by the text's index.

    A token is scored by the window in which it lies furthest from an edge.
    """
    overlap = min(size // 2, max(size // 4, 64), 512)
    lengths = {at: len(ids) for at, ids in enumerate(texts) if len(ids)}
    if not lengths:
        return {}
    rows = [
        encoder.single(texts[at][read], range(owned.start - read.start, owned.stop - read.start))
        for at, length in lengths.items()
        for read, owned in windows(length, size, overlap)
    ]
    outputs = dict(engine.run(rows, encoder.pad_id))
    logits = torch.from_numpy(np.concatenate([outputs[row] for row in range(len(rows))]))
    scores = logits.log_softmax(1).clamp_(min=_FLOOR).numpy()
    return dict(zip(lengths, np.split(scores, np.cumsum(list(lengths.values()))[:-1]), strict=True))
