"""Good replies, kept in SQLite so that a rerun pays only for what is new."""

import hashlib
import json
import os
import sqlite3
import warnings
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from platformdirs import user_cache_path

FORMAT_VERSION = 1
_TABLE = "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL)"


class ReplyCache:
    """A cache that threads and processes can share.

    It never fails a call, and never replaces a file that it can't use.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        if path is None:
            path = user_cache_path("lettucedetect") / "llm.sqlite"
        path = Path(path).expanduser()
        if path.suffix == ".json":  # The name of a 0.2.3 cache.
            path = path.with_name(f"{path.name}.sqlite")
        self.path = path

    @staticmethod
    def key(endpoint: str, request: Mapping[str, object]) -> str:
        """Return the digest under which the reply to this request is kept."""
        return hashlib.sha256(json.dumps([endpoint, request], sort_keys=True).encode()).hexdigest()

    def get(self, key: str) -> str | None:
        """Return the reply that is kept under the key, or None."""
        for suffix in (".spare", ""):  # Format 1 may have replies in a second file, which is only ever read.
            address = f"{self.path.absolute().as_uri()}{suffix}?mode=rw"
            with suppress(sqlite3.Error), closing(sqlite3.connect(address, 30, uri=True)) as database:
                if row := database.execute("SELECT reply FROM replies WHERE key = ?", [key]).fetchone():
                    return row[0]
        return None

    def put(self, key: str, reply: str) -> None:
        """Keep a reply, or warn if the file cannot be written."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, 30)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                database.execute(_TABLE)
                if not database.execute("PRAGMA user_version").fetchone()[0]:
                    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", [key, reply])
        except (sqlite3.Error, OSError, UnicodeError) as error:
            cause = f"the LLM cache {self.path} can't be written and is left as it is, so no reply is kept"
            warnings.warn(f"{cause}: {error}", stacklevel=1)
