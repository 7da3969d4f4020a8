"""A job's rows through a pool of Ray Data actors.

One task on the driver's node reads the input, and the results come back to the driver in order. So the
workers need no shared files, and a block that Ray runs again after a kill is still saved only once.
"""

import logging
import math
import os
import pickle
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import ray
import ray.data

from lettucedetect import checks, wording
from lettucedetect.detectors.request import Outcomes
from lettucedetect.files.answers import AnswerFile, Item
from lettucedetect.jobs.ray.cluster import Pool, claim_resources
from lettucedetect.jobs.scorer import ROWS_AT_ONCE, LocalScorer, Tick, batched_by_source
from lettucedetect.models.inference import HallucinationDetector
from lettucedetect.outcomes import Outcome
from lettucedetect.wording import option

_BLOCKS_EACH = 16  # A small input is cut finer, so that the workers finish together.
_ATTEMPTS = 4
_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception): ", re.MULTILINE)


class ClusterScorer:
    """Scores the rows of the command line's job on Ray.

    Args:
        pool: The number of workers, and Ray's options for each.
        answers: The input, which a task reads again.
        rows: The number of rows in it.
        arguments: The arguments of each worker's `HallucinationDetector`.
        wanted: The arguments of each worker's `LocalScorer`.
    """

    def __init__(
        self, pool: Pool, answers: AnswerFile, rows: int, arguments: dict[str, Any], wanted: dict[str, Any]
    ) -> None:
        self._pool, self._answers, self._rows = pool, answers, rows
        # Workers don't share the driver's working folder.
        folders = {
            name: os.path.abspath(value)
            for name in ("model_path", "taxonomy_head", "templates", "cache_dir")
            if (value := arguments.get(name)) and value != "starter" and os.path.exists(value)
        }
        self._arguments, self._wanted = arguments | folders, wanted

    def describe(self) -> dict[str, Any]:
        """Ask a trial worker, which also shows a model that can't load before anything is written."""
        trial: Any = ray.remote(_Worker).options(**self._pool.resources).remote(self._arguments, self._wanted)
        try:
            with _plain_errors():
                described = ray.get(trial.describe.remote())
        finally:
            ray.kill(trial)
        # Nodes can differ, so "auto" is settled once, for all of them.
        self._arguments["precision"] = described["settings"]["precision"]
        return described

    def chunks(self, items: Iterator[Item], tick: Tick) -> Iterator[tuple[list[Item], Outcomes]]:
        if (first := next(items, None)) is None:
            return
        items = chain([first], items)
        with _plain_errors():
            for block in self._blocks(first.row).iter_batches(batch_size=None, prefetch_batches=0):
                for rows, outcomes, caught in map(pickle.loads, block["scored"]):
                    for warning in caught:
                        checks.warn(warning)
                    chunk = list(islice(items, len(rows)))
                    if [item.row for item in chunk] != rows:
                        raise RuntimeError(f"{self._answers.name} changed while it was being scored")
                    yield chunk, outcomes
        if missed := next(items, None):
            raise RuntimeError(
                f"Ray stopped before row {missed.row}; {option('resume=True')} finishes the job"
            )

    def _blocks(self, start: int) -> ray.data.Dataset:
        left = self._rows - start
        workers = min(self._pool.size, left)
        size = min(ROWS_AT_ONCE, math.ceil(left / (workers * _BLOCKS_EACH)))
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = False
        context.target_max_block_size = 1  # Each of Ray's rows is a whole chunk of ours, and its own block.
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        seed: Any = ray.data.from_items([{"start": start}])
        source = self._answers, os.getcwd(), size
        read = seed.map_batches(_read, fn_args=source, num_cpus=0, label_selector=here)
        actors = ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=2)
        attempts = ray.remote(num_cpus=0, label_selector=here)(_Attempts).remote()
        arguments = (self._arguments, self._wanted, attempts)
        options = {"batch_size": 1, **self._pool.resources}  # Ray wants a size whenever GPUs are asked for.
        return read.map_batches(_Worker, fn_constructor_args=arguments, compute=actors, **options)


def _read(
    batch: dict[str, Any], answers: AnswerFile, folder: str, size: int
) -> Iterator[dict[str, list[bytes]]]:
    """Yield the rows in pickled chunks, since a bad row can hold values that no Arrow column could."""
    wording.name_flags(True)
    os.chdir(folder)
    for chunk in batched_by_source(islice(answers, int(batch["start"][0]), None), size):
        yield {"items": [pickle.dumps(chunk)]}


class _Attempts:
    """Counts each chunk's attempts, since Ray Data would try for ever one that kills every worker."""

    def __init__(self) -> None:
        self._counts = Counter[int]()

    def begin(self, row: int) -> int:
        self._counts[row] += 1
        return self._counts[row]


class _Worker:
    def __init__(self, arguments: dict[str, Any], wanted: dict[str, Any], attempts: Any = None) -> None:
        wording.name_flags(True)
        self._scorer = LocalScorer(HallucinationDetector(**claim_resources() | arguments), **wanted)
        self._attempts = attempts

    def describe(self) -> dict[str, Any]:
        return self._scorer.describe()

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[bytes]]:
        items: list[Item] = pickle.loads(*batch["items"])
        # The warnings go back to the driver, which shows them.
        with warnings.catch_warnings(record=True, action="always") as caught:
            if ray.get(self._attempts.begin.remote(items[0].row)) <= _ATTEMPTS:
                outcomes = self._scorer.score(items)
            else:
                outcomes = [
                    Outcome(error=f"these rows killed their worker {_ATTEMPTS} times", gave_up=True)
                    for _ in items
                ]
        rows, warned = [item.row for item in items], [warning.message for warning in caught]
        return {"scored": [pickle.dumps((rows, outcomes, warned))]}


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Ray's messages are whole tracebacks, unless a worker crashed. Keep the last exception's text."""
    try:
        yield
    except ray.exceptions.RayError as error:
        message = _EXCEPTION.split(str(error))[-1]
        raise RuntimeError(f"a Ray worker failed: {' '.join(message.split())[:600]}") from error
