"""Good replies, kept in SQLite so that a rerun pays only for what is new."""

import hashlib
import json
import os
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

FORMAT_VERSION = 1


class ReplyCache:
    """Safe for threads and processes. It never fails a call, and never replaces a file.

    A file that can't be used stays as it is, and is still read as far as it goes; new replies then go
    to a spare file beside it.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        if path is None:
            path = user_cache_path("lettucedetect") / "llm.sqlite"
        path = Path(path).expanduser()
        if path.suffix == ".json":  # The name of a 0.2.3 cache.
            path = path.with_name(f"{path.name}.sqlite")
        self.paths = (path, path.with_name(f"{path.name}.spare"))

    @staticmethod
    def key(endpoint: str, request: dict[str, Any]) -> str:
        return hashlib.sha256(json.dumps([endpoint, request], sort_keys=True).encode()).hexdigest()

    def get(self, key: str) -> str | None:
        for path in reversed(self.paths):
            try:
                with closing(
                    sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", 30, uri=True)
                ) as database:
                    if found := database.execute("SELECT reply FROM replies WHERE key = ?", [key]).fetchone():
                        return found[0]
            except sqlite3.Error:
                continue
        return None

    def put(self, key: str, reply: str) -> None:
        for path in self.paths:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with closing(sqlite3.connect(path, 30)) as database, database:
                    database.execute("BEGIN IMMEDIATE")
                    database.execute(
                        "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL)"
                    )
                    if not database.execute("PRAGMA user_version").fetchone()[0]:
                        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                    database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", [key, reply])
                return
            except (sqlite3.Error, OSError, UnicodeError) as error:
                warnings.warn(
                    f"the LLM cache {path} can't be written and is left as it is: {error}", stacklevel=1
                )
