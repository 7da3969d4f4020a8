"""`lettucedetect serve` as a process on loopback. Run as a module, it serves a spy and a fake tagger."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from tests import fakes


@contextmanager
def serving(*flags, **environment):
    """An answer with "green" in it keeps the model busy until the file ``release`` exists."""
    with tempfile.TemporaryDirectory() as folder:
        log, release = Path(folder, "log"), Path(folder, "release")
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith("LETTUCEDETECT_")
        }
        with log.open("w") as file:
            process = subprocess.Popen(
                [sys.executable, "-m", "tests.served", folder, "--port", "0", *flags],
                cwd=Path(__file__).parents[1],
                env=inherited | environment,
                stdout=file,
                stderr=file,
            )
        try:
            until(lambda: "Serving on" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            url, busy = re.search(r"http://\S+", log.read_text())[0], Path(folder, "busy")
            yield SimpleNamespace(url=url, process=process, log=log, release=release, busy=busy)
        finally:
            process.kill()
            process.wait()


def until(condition):
    for _ in range(9000):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError


def main(folder, *flags):
    from lettucedetect.cli.main import main
    from lettucedetect.serving import server

    spy = fakes.flagging(red=0.9, bob=float("nan"))

    def model(input_ids, attention_mask):
        if (input_ids == fakes.id_of("green")).any():
            Path(folder, "busy").touch()
            until(Path(folder, "release").exists)
        if (input_ids == fakes.id_of("cafe")).any():
            raise ValueError("a cafe broke the model")
        return spy(input_ids=input_ids, attention_mask=attention_mask)

    models = {"spy": model, "tagger": fakes.tagger({"bob": "S-private_person"})}
    with (
        patch.object(server, "HEADER_SECONDS", 2),
        patch("transformers.AutoTokenizer.from_pretrained", return_value=fakes.TOKENIZER),
        patch("transformers.AutoModelForTokenClassification.from_pretrained", lambda name, **_: models[name]),
    ):
        return main(["serve", *flags])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
