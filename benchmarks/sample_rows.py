"""Print a fixed random sample of a JSONL file: python benchmarks/sample_rows.py FILE COUNT

The order is seeded, so a smaller sample is the start of a larger one.
"""

import random
import sys
from pathlib import Path

lines = Path(sys.argv[1]).read_bytes().splitlines()
random.Random(0).shuffle(lines)
sys.stdout.buffer.writelines(line + b"\n" for line in lines[: int(sys.argv[2])])
