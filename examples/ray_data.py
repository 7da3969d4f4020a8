"""Score and redact a Ray data set, with one copy of each model in each actor. Needs the ray extra.

It uses the cluster in RAY_ADDRESS, or starts one with Ray's own defaults; docs/ray.md says what they are.
"""

import json
from pathlib import Path

import ray

from lettucedetect import RayDetector, RayRedactor

rows = [json.loads(line) for line in Path(__file__).with_name("answers.jsonl").read_bytes().splitlines()]
pool = {"compute": ray.data.ActorPoolStrategy(size=1), "num_cpus": 1, "batch_format": "pyarrow"}

data = ray.data.from_items(rows)
data = data.map_batches(RayDetector, fn_constructor_kwargs={"model_path": "starter"}, batch_size=256, **pool)
redaction = {"model": "dslim/bert-base-NER", "column": "answer", "prefix": "pii_"}
data = data.map_batches(RayRedactor, fn_constructor_kwargs=redaction, batch_size=256, **pool)

for row in data.take_all():
    print(f"{row['id']:<10} {row['score']:.2f} {row['pii_redacted_text']}")
