"""What a few rows of one field teach a detector, and what they make it forget.

    python benchmarks/few_rows.py BASE FIELD.jsonl --others FILE ... [--settings RATE:EPOCHS[:ROWS] ...]

It trains BASE on each number of the field's rows, as `lettucedetect train` does, and compares the result
with BASE on other sources of that field and on the other files. A setting with ROWS skips larger sizes.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from turns import print_table, read_rows

from lettucedetect import TransformerDetector, compare_runs, score_file, train_file

Row = dict[str, Any]
ROWS_A_SOURCE = 4


class Setting(NamedTuple):
    rate: float
    epochs: int
    most_rows: float


def setting(text: str) -> Setting:
    rate, epochs, most_rows, *_ = [*text.split(":"), "inf"]
    return Setting(float(rate), int(epochs), float(most_rows))


def text_of(row: Row) -> str:
    return " ".join([*row["context"], row["question"] or "", row["answer"]])


def split(rows: list[Row], test_rows: int, rng: random.Random) -> tuple[list[Row], list[Row]]:
    """The training rows and the test rows, which share no source. Each source gives only a few."""
    sources: dict[str, list[Row]] = {}
    for row in rng.sample(rows, len(rows)):
        sources.setdefault(str(row.get("source_id", row["context"])), []).append(row)
    training: list[Row] = []
    test: list[Row] = []
    for source in sources.values():
        side = test if len(test) < test_rows else training
        side += source[:ROWS_A_SOURCE]
    return training, test


def write(path: Path, rows: list[Row]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def score(detector: TransformerDetector, files: list[Path], folder: Path) -> list[Path]:
    folder.mkdir()
    outputs = [folder / f"{at}.jsonl" for at in range(len(files))]
    for file, output in zip(files, outputs, strict=True):
        score_file(detector, file, output)
    return outputs


def cells(old: Path, new: Path, labelled: Path) -> list[str]:
    """AUROC with the paired interval of its change, and then recall and the false-alarm rate."""
    figures = compare_runs(old, new, labels=labelled).accuracy["example"]
    auroc, rates = figures["auroc"], [figures[name]["new"] for name in ("recall", "false_alarm_rate")]
    if auroc["new"] is None:
        return ["undefined", ""]
    change = "" if old == new else " ({:+.2f} to {:+.2f})".format(*auroc["interval"])
    return [f"{auroc['new']:.3f}{change}", "{:.0%}, {:.0%}".format(*rates)]


def run(options: argparse.Namespace, work: Path) -> None:
    rows = [row for row in read_rows(options.field) if len(text_of(row)) <= options.most_chars]
    training, test = split(rows, options.test_rows, random.Random(options.seed))
    if len(training) < max(options.sizes):
        raise SystemExit(f"{options.field} has only {len(training)} short rows to train on")
    files = [write(work / options.field.name, test), *options.others]
    base = TransformerDetector(options.base, precision=options.precision)
    lengths = [len(base.tokenizer(text_of(row)).input_ids) for row in training[: max(options.sizes)]]
    before = score(base, files, work / "base")

    def line(title: list[object], threshold: float, outputs: list[Path]) -> list[object]:
        compared = (cell for each in zip(before, outputs, files, strict=True) for cell in cells(*each))
        return [*title, f"{threshold:.2f}", *compared]

    columns = [f"{file.stem}: {name}" for file in files for name in ("AUROC", "recall, false alarms")]
    header = ["Rows", "Rate", "Epochs", "Train's verdict", "Threshold", *columns]
    print_table(header, [line(["Base", "", "", ""], base.threshold, before)])
    del base
    tokens = 0.0
    for size in options.sizes:
        labelled = write(work / f"rows{size}.jsonl", training[:size])
        for number, (rate, epochs, most_rows) in enumerate(options.settings):
            if size > most_rows:
                continue
            model = work / f"model{size}-{number}"
            result = train_file(
                labelled, model, base=options.base, learning_rate=rate, epochs=epochs, seed=options.seed
            )
            tokens += epochs * sum(lengths[:size]) * result.training_rows / size
            trained = TransformerDetector(model, precision=options.precision)
            outputs = score(trained, files, work / f"scores{size}-{number}")
            shown = line([size, f"{rate:g}", epochs, result.gain["verdict"]], result.threshold, outputs)
            print("| " + " | ".join(map(str, shown)) + " |", flush=True)
            del trained
    print(f"\nThe field's test set has {len(test)} rows. About {tokens:,.0f} tokens were trained on.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", help="a detector's folder, or starter")
    parser.add_argument("field", type=Path, help="labelled rows with context, question and source_id")
    parser.add_argument("--others", type=Path, nargs="+", default=[])
    defaults = [setting(text) for text in ("8e-4:3", "2e-4:3", "5e-5:3:160")]
    parser.add_argument("--settings", type=setting, nargs="+", default=defaults)
    parser.add_argument("--sizes", type=int, nargs="+", default=[40, 160, 640])
    parser.add_argument("--test-rows", type=int, default=300)
    parser.add_argument("--most-chars", type=int, default=340, help="leave out the field's longer rows")
    parser.add_argument("--precision", default="auto", help="of the scoring")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        run(options, Path(work))


if __name__ == "__main__":
    main()
