"""What the reply cache keeps, and what it survives."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from lettucedetect import LLMDetector
from lettucedetect.detectors.judge.cache import ReplyCache


def ask(**options):
    return LLMDetector(**options).predict_prompt("p", "is red")


def test_the_default_cache_is_in_the_users_folder_and_false_turns_it_off(server, tmp_path):
    ask(cache_file=False)
    assert not (tmp_path / "home").exists()
    assert ask() == ask() == ask(cache_file=False)
    assert len(server.requests) == 3
    assert [path.name for path in (tmp_path / "home").rglob("*.*")] == ["llm.sqlite"]


def test_each_part_of_the_key_counts(server):
    changes = [
        {},
        {"model": "b"},
        {"temperature": 1},
        {"zero_shot": True},
        {"include_taxonomy": True},
        {"base_url": f"{server.url}/b"},
    ]
    for options in changes * 2:
        ask(**options)
    assert len(server.requests) == len(changes)


def test_an_old_json_cache_is_left_untouched(server, tmp_path):
    (old := tmp_path / "cache.json").write_text("{}")
    assert ask(cache_file=old) == ask(cache_file=old)
    assert (old.read_text(), len(server.requests)) == ("{}", 1)


def test_a_corrupt_cache_is_left_as_it_is_and_work_goes_on(server, tmp_path):
    (path := tmp_path / "cache.db").write_bytes(b"garbage" * 999)
    with pytest.warns(UserWarning, match="left as it is"):
        assert ask(cache_file=path) == ask(cache_file=False)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == {path: b"garbage" * 999}


def test_the_good_entries_of_a_damaged_cache_are_still_read(tmp_path):
    cache = ReplyCache(path := tmp_path / "cache.db")
    for number in range(40):
        cache.put(str(number), "x" * 1000)
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)
    assert 30 <= sum(cache.get(str(number)) == "x" * 1000 for number in range(40)) < 40


def test_two_processes_share_a_cache(tmp_path):
    code = (
        "import sys; from lettucedetect.detectors.judge.cache import ReplyCache as C\n"
        "for n in range(60): C(sys.argv[1]).put(sys.argv[2] + str(n), 'r')"
    )
    processes = [subprocess.Popen([sys.executable, "-c", code, tmp_path / "cache.db", name]) for name in "ab"]
    assert [process.wait() for process in processes] == [0, 0]
    assert all(ReplyCache(tmp_path / "cache.db").get(f"{name}{n}") == "r" for name in "ab" for n in range(60))


def test_format_1_opens(tmp_path):
    """Users keep these files: the table and the key may change only with a migration."""
    with closing(sqlite3.connect(tmp_path / "cache.db")) as database:
        database.executescript(
            "PRAGMA user_version = 1; CREATE TABLE replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL);"
            "INSERT INTO replies VALUES "
            "('93a5663984fe22515115874386e8227316b4b1b322c3a2aea04698ba39f770be', 'kept');"
        )
    assert (
        ReplyCache(tmp_path / "cache.db").get(ReplyCache.key("endpoint", {"user": "é", "model": "m"}))
        == "kept"
    )
