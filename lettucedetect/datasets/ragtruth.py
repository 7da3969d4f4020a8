"""RAGTruth as samples."""

import os
from pathlib import Path

from lettucedetect.datasets.samples import HallucinationData, HallucinationSample
from lettucedetect.files.ragtruth import ragtruth_rows


def load_ragtruth(folder: str | os.PathLike[str], split: str | None = None) -> HallucinationData:
    """The answers of one split ("train" or "test"), or of both, as samples.

    Each sample's ``metadata`` has the answer's ``id``, ``source_id`` and ``model``.
    """
    samples = []
    for row in ragtruth_rows(Path(folder)):
        if split in (None, row["split"]):
            metadata = {name: row[name] for name in ("id", "source_id", "model")}
            samples.append(HallucinationSample.from_json(row | {"dataset": "ragtruth", "metadata": metadata}))
    return HallucinationData(samples)
