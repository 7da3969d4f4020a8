"""Run the README's code blocks in order, in the current folder and environment."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

RUNNERS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}

for language, code in re.findall(r"^```(\w*)\n(.*?)^```", Path("README.md").read_text(), re.M | re.S):
    if language == "text":  # It shows what the block before it prints.
        continue
    print(code, flush=True)
    with tempfile.TemporaryDirectory() as empty:
        no_models = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": empty} if "pytest" in code else {}
        output = subprocess.PIPE if language == "python" else None
        done = subprocess.run(
            [*RUNNERS[language], code], env=os.environ | no_models, stdout=output, text=True, check=True
        )
    promised = re.findall(r'print\(.*\)  # "(.*)"', code)
    if promised and done.stdout.splitlines() != promised:
        sys.exit(f"the README promises {promised}, but the block printed {done.stdout!r}")
