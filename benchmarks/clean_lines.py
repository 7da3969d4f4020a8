"""Measure the share of lines that redaction changes in logs or code that hold no personal data.

    python benchmarks/clean_lines.py FILE_OR_FOLDER...

A folder stands for the Python files in it. Of each argument, a seeded sample of distinct lines is read.
"""

import argparse
import random
from pathlib import Path

from turns import print_table

from lettucedetect import Redactor

MAX_LINE_CHARS = 200


def sample_of(path: Path, size: int, seed: int) -> list[str]:
    files = path.rglob("*.py") if path.is_dir() else [path]
    lines = {line for file in files for line in file.read_text(errors="replace").splitlines()}
    usable = sorted(line for line in lines if line.strip() and len(line) < MAX_LINE_CHARS)
    return random.Random(seed).sample(usable, min(size, len(usable)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--model", default="openai/privacy-filter")
    parser.add_argument("--recall", default="default", choices=["default", "high"])
    parser.add_argument("--lines", type=int, default=1000, help="the most lines to read of each argument")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show", action="store_true", help="print each line that changes")
    options = parser.parse_args()

    redactor = Redactor(options.model, rules=True, recall=options.recall)
    table = []
    for path in options.paths:
        lines = sample_of(path, options.lines, options.seed)
        changed = [result for result in redactor.redact_many(lines) if result.detected_spans]
        if options.show:
            for result in changed:
                print(f"- {result.text}\n+ {result.redacted_text}")
        table.append([path.name, str(len(lines)), f"{len(changed) / max(len(lines), 1):.1%}"])
    print_table(["Input", "Lines", "Changed"], table)


if __name__ == "__main__":
    main()
