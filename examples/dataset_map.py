"""Add a score and the flagged text to a Hugging Face data set with Dataset.map(batched=True)."""

from pathlib import Path

from datasets import Dataset, Features, List, Value

from lettucedetect import HallucinationDetector

data = Dataset.from_json(str(Path(__file__).with_name("answers.jsonl")))
detector = HallucinationDetector(model_path="starter")


def check(batch: dict[str, list]) -> dict[str, list]:
    verdicts = detector.score_batch(batch["context"], batch["answer"], batch["question"])
    return {
        "score": [verdict["score"] for verdict in verdicts],
        "flagged": [[span["text"] for span in verdict["spans"]] for verdict in verdicts],
    }


# Stating the types keeps a first batch with no span from fixing the column as a list of nulls. Naming
# the fingerprint saves hashing the model; with it, the cache can't tell when the model has changed.
features = Features(**data.features, score=Value("float32"), flagged=List(Value("string")))
data = data.map(
    check,
    batched=True,
    batch_size=256,
    features=features,
    new_fingerprint="checked",
    load_from_cache_file=False,
)
for row in data:
    print(f"{row['id']:<10} {row['score']:.2f} {row['flagged']}")
