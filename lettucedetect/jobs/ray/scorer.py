"""A job's rows through a pool of Ray Data actors.

One task on the driver's node reads the input, and the results come back to the driver in order. So the
workers need no shared files, and a block that Ray runs again after a kill is still saved only once.
"""

import inspect
import logging
import os
import pickle
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import ray
import ray.data

from lettucedetect import checks
from lettucedetect.jobs.answers import AnswerFile, Item
from lettucedetect.jobs.ray.cluster import Pool, claim_resources
from lettucedetect.jobs.results import Result
from lettucedetect.jobs.scorer import ROWS_AT_ONCE, LocalScorer, batched
from lettucedetect.models.inference import HallucinationDetector

_BLOCKS_EACH = 16  # A small input is cut finer, so that the workers finish together.
_RETRIES = 3  # Of one block. Ray's default would try for ever a row that kills its worker.
_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception): ", re.MULTILINE)


class ClusterScorer:
    def __init__(
        self, pool: Pool, answers: AnswerFile, rows: int, arguments: dict[str, Any], min_confidence: float
    ) -> None:
        self._pool, self._answers, self._rows = pool, answers, rows
        # Workers don't share the driver's working folder.
        folders = {
            name: os.path.abspath(value)
            for name in ("model_path", "taxonomy_head", "templates", "cache_dir")
            if (value := arguments.get(name)) and value != "starter" and os.path.exists(value)
        }
        self._arguments = (arguments | folders, min_confidence)

    def describe(self) -> dict[str, Any]:
        """Asks a trial worker, which also shows a model that can't load before anything is written."""
        trial: Any = ray.remote(_Worker).options(**self._pool.resources).remote(*self._arguments)
        try:
            with _plain_errors():
                described = ray.get(trial.describe.remote())
        finally:
            ray.kill(trial)
        # Nodes can differ, so "auto" is settled once, for all of them.
        self._arguments[0]["precision"] = described["settings"]["precision"]
        return described

    def chunks(
        self, items: Iterator[Item], tick: Callable[[], object]
    ) -> Iterator[list[tuple[Item, Result]]]:
        if (first := next(items, None)) is None:
            return
        items = chain([first], items)
        with _plain_errors():
            for block in self._blocks(first.row).iter_batches(batch_size=None, prefetch_batches=0):
                for found, caught in map(pickle.loads, block["scored"]):
                    for warning in caught:
                        checks.warn(warning)
                    done = list(zip(islice(items, len(found)), found, strict=False))
                    if [item.row for item, _ in done] != [result["row"] for result in found]:
                        raise RuntimeError(f"{self._answers.name} changed while it was being scored")
                    yield done
        if missed := next(items, None):
            raise RuntimeError(f"Ray stopped before row {missed.row}; --resume finishes the job")

    def _blocks(self, start: int) -> Any:
        left = self._rows - start
        workers = min(self._pool.size, left)
        size = min(ROWS_AT_ONCE, -(-left // (workers * _BLOCKS_EACH)))
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = False
        context.target_max_block_size = 1  # Each of Ray's rows is a whole chunk of ours, and its own block.
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        seed: Any = ray.data.from_items([{"start": start}])
        read = seed.map_batches(
            _read, fn_args=(self._answers, os.getcwd(), size), num_cpus=0, label_selector=here
        )
        actors = ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=2)
        options = self._pool.resources
        # Ray means to drop this way to pass options in 2.64, and offers no other for this one.
        if "ray_remote_args" in inspect.signature(read.map_batches).parameters:
            options = options | {"max_task_retries": _RETRIES}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
            # Ray wants a batch size whenever GPUs are asked for.
            return read.map_batches(
                _Worker, batch_size=1, fn_constructor_args=self._arguments, compute=actors, **options
            )


def _read(batch: Any, answers: AnswerFile, folder: str, size: int) -> Iterator[dict[str, list[bytes]]]:
    """Pickled, since a bad row can hold values of any type, which no Arrow column could."""
    os.chdir(folder)
    for chunk in batched(islice(answers, int(batch["start"][0]), None), size):
        yield {"items": [pickle.dumps(chunk)]}


class _Worker:
    def __init__(self, arguments: dict[str, Any], min_confidence: float) -> None:
        self._scorer = LocalScorer(HallucinationDetector(**claim_resources() | arguments), min_confidence)

    def describe(self) -> dict[str, Any]:
        return self._scorer.describe()

    def __call__(self, batch: Any) -> dict[str, list[bytes]]:
        scored = []
        for items in map(pickle.loads, batch["items"]):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                found = self._scorer.score(items)
            scored.append(pickle.dumps((found, [warning.message for warning in caught])))
        return {"scored": scored}


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Ray's messages are whole tracebacks, unless a worker crashed. Keep the last exception's text."""
    try:
        yield
    except ray.exceptions.RayError as error:
        said = _EXCEPTION.split(str(error))[-1]
        raise RuntimeError(f"a Ray worker failed: {' '.join(said.split())[:600]}") from error
