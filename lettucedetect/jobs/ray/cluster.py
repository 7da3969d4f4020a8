"""Start or join Ray, and fit a worker to what Ray gave it."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NamedTuple

import torch

from lettucedetect import checks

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
    resources: dict[str, Any]


def import_ray(address: str) -> ModuleType:
    """Import Ray. It settles on its address as it is imported, so a local job has to import it first."""
    is_set = all(os.environ.get(name) == value for name, value in _LOCAL.items())
    if address == "local" and "ray" in sys.modules and not is_set:
        raise RuntimeError(
            "--ray local cannot keep Ray on loopback once it has been imported in this process"
        )
    if address == "local":
        os.environ.update(_LOCAL)
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # Each Ray Data actor pool logs a false alarm.
    checks.extra("ray.data", "ray")
    return sys.modules["ray"]


@contextmanager
def connect(
    address: str, workers: int, cpus_per_worker: int | None = None, gpus_per_worker: float = 0
) -> Iterator[Pool]:
    """Start or join Ray for the length of a job, and yield what its workers are to be given.

    Args:
        address: "local", "auto" or a cluster's address.
        workers: How many copies of the model to run.
        cpus_per_worker: By default 1, or with "local" an equal share.
        gpus_per_worker: It can be a fraction.
    """
    if gpus_per_worker:
        checks.positive_number("--gpus-per-worker", gpus_per_worker)
    ray, is_local = import_ray(address), address == "local"
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    if is_local:
        usual = {name: os.environ.get(name, os.environ.get(name.upper(), "")) for name in _NO_HTTP}
        with _environment_with(_NO_HTTP):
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


@contextmanager
def _environment_with(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables for the processes that are started meanwhile, and then restore the whole environment."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def claim_resources() -> dict[str, Any]:
    """In a Ray worker, use a thread for each of its CPUs, and return the ``device`` argument to load with."""
    ray = sys.modules.get("ray")
    if not ray or not ray.is_initialized() or not ray.get_runtime_context().get_actor_id():
        return {}
    assigned = ray.get_runtime_context().get_assigned_resources()
    threads = max(1, int(assigned.get("CPU", 1)))
    torch.set_num_threads(threads)
    os.environ["RAYON_NUM_THREADS"] = str(threads)  # The tokenizer reads this.
    return {"device": "cuda" if ray.get_gpu_ids() else "cpu"}
