"""Start or join Ray, and fit a worker to what Ray gave it."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import NamedTuple
from unittest.mock import patch

import torch

from lettucedetect import checks
from lettucedetect.schema import Json

# Ray reads these as it is imported or started, and its processes inherit them.
_LOCAL = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system, this is what keeps Ray on loopback.
    "RAY_USAGE_STATS_ENABLED": "0",
}
# Ray asks the cloud metadata addresses who the provider is even with reporting off, and has no switch
# for that. A proxy with no host makes those plain HTTP requests fail before they open a socket.
_NO_HTTP = {"http_proxy": "http://", "no_proxy": "localhost,127.0.0.1"}


class Pool(NamedTuple):
    """How many workers to run, and Ray's options for each."""

    size: int
    resources: Json


def import_ray(address: str) -> ModuleType:
    """Ray settles on its address as it is imported, so a local job has to be the first to import it."""
    if address == "local" and "ray" in sys.modules and os.environ | _LOCAL != os.environ:
        raise RuntimeError(
            "--ray local cannot keep Ray on loopback once it has been imported in this process"
        )
    os.environ.update(_LOCAL if address == "local" else {})
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # Each Ray Data actor pool logs a false alarm.
    checks.extra("ray.data", "ray")
    return sys.modules["ray"]


@contextmanager
def connect(
    address: str, workers: int, cpus_per_worker: int | None = None, gpus_per_worker: float = 0
) -> Iterator[Pool]:
    if gpus_per_worker:
        checks.positive_number("--gpus-per-worker", gpus_per_worker)
    ray, is_local = import_ray(address), address == "local"
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    if is_local:
        usual = {name: os.environ.get(name, os.environ.get(name.upper(), "")) for name in _NO_HTTP}
        with patch.dict(os.environ, _NO_HTTP):
            ray.init("local", include_dashboard=False, runtime_env={"env_vars": usual}, **quiet)
    else:
        ray.init(address, **quiet)
    try:
        present = ray.cluster_resources()
        share = max(1, int(present["CPU"] // workers)) if is_local else 1
        each = {"CPU": cpus_per_worker or share, "GPU": gpus_per_worker}
        for kind, amount in each.items():
            if amount * workers > (total := present.get(kind, 0)):
                shortage = f"{workers} workers need {amount * workers:g} {kind}s, but Ray has {total:g}"
                if is_local:
                    raise ValueError(shortage)
                warnings.warn(f"{shortage}; the job waits for the rest", stacklevel=1)
        yield Pool(workers, {"num_cpus": each["CPU"], "num_gpus": each["GPU"]})
    finally:
        ray.shutdown()


def claim_resources() -> Json:
    """In a Ray worker: use a thread for each of its CPUs, and return the ``device`` argument to load with."""
    ray = sys.modules.get("ray")
    if not ray or not ray.is_initialized() or not ray.get_runtime_context().get_actor_id():
        return {}
    given = ray.get_runtime_context().get_assigned_resources()
    threads = max(1, int(given.get("CPU", 1)))
    torch.set_num_threads(threads)
    os.environ["RAYON_NUM_THREADS"] = str(threads)  # The tokenizer's.
    return {"device": "cuda" if ray.get_gpu_ids() else "cpu"}
