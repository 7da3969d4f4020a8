"""Viterbi's biases: a file that the user names, the checkpoint's own, or zeros."""

import json
import math
import os
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

from lettucedetect import checks
from lettucedetect.engine import loading

BIASES = (
    "background_stay",
    "background_to_start",
    "inside_to_continue",
    "inside_to_end",
    "end_to_background",
    "end_to_start",
)

_FILE = "viterbi_calibration.json"


def read_biases(path: str | os.PathLike[str] | None) -> dict[str, float]:
    """Read the biases of a calibration file. Without a file, they are all zero."""
    biases = dict.fromkeys(BIASES, 0.0)
    if path is None:
        return biases
    try:
        written = json.loads(Path(path).read_bytes())["operating_points"]["default"]["biases"]
        for key, value in written.items():
            name = key.removeprefix("transition_bias_")
            if name not in biases or not math.isfinite(value):
                raise ValueError(f"{key} is no known bias with a finite value")
            biases[name] = float(value)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{path} needs its biases under operating_points.default.biases: {error}") from None
    return biases


def calibration_of(saved: loading.Checkpoint) -> str | Path | None:
    """Find a checkpoint's calibration file, or None if it has none. A failed download is an error."""
    name, options = str(saved.name), saved.options
    subfolder = str(options.get("subfolder") or "")
    if Path(name).is_dir():
        return next(Path(name, subfolder).glob(_FILE), None)
    file = Path(subfolder, _FILE).as_posix()
    place = {key: options[key] for key in ("revision", "cache_dir") if key in options}
    access = {key: options[key] for key in ("token", "local_files_only") if key in options}
    with loading.explained(f"{name}/{file}", ". Try again, or give viterbi_calibration_path"):
        try:
            return hub.hf_hub_download(name, file, **place, **access)
        except RemoteEntryNotFoundError:
            return None
        except LocalEntryNotFoundError as error:
            # A mirror's 404 lacks the Hub's error code, so it arrives here, as a lost connection does.
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            if status == 404 or hub.try_to_load_from_cache(name, file, **place) is hub._CACHED_NO_EXIST:
                return None
            if not (options.get("local_files_only") or hub.is_offline_mode()):
                raise
    checks.warn(RuntimeWarning(f"downloads are off and {name}/{file} is not cached, so the biases are zero"))
    return None
