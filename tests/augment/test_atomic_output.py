import subprocess
import sys
from pathlib import Path

import pytest

import kbtools
from kbtools import KBToolsError

resource = pytest.importorskip("resource", reason="needs POSIX")

# Saves once for each file operation, into a new directory and over an old run, and is killed at that operation.
KILL_SCRIPT = """
import itertools, os, signal, sys, kbtools
old, new = (kbtools.augment_kb(kbtools.load("kb.csv"), reviewed=name) for name in ("old.csv", "new.csv"))
for kill_at_event in itertools.count():
    old.save(f"runs/forced {kill_at_event}")
    if not os.fork():
        events = itertools.count()
        watched = ("os.rename", "os.remove", "os.mkdir")
        sys.addaudithook(lambda event, _: event in watched and next(events) == kill_at_event and signal.raise_signal(9))
        new.save(f"runs/fresh {kill_at_event}")
        new.save(f"runs/forced {kill_at_event}", force=True)
        os._exit(0)
    if not os.WIFSIGNALED(status := os.wait()[1]):
        sys.exit(status)
"""


@pytest.fixture
def inputs(write_file):
    write_file("kb.csv", "bee,IsA,insect\n")
    for name in ("old", "new"):
        write_file(f"{name}.csv", f"head,relation,tail,verdict\n{name} harp,HasA,pedals,accepted\n")


def test_killed_run_leaves_no_partial_output_that_looks_complete(inputs):
    subprocess.run([sys.executable, "-c", KILL_SCRIPT], check=True, timeout=200)
    finished = list(Path("runs").glob("[!.]*/kb.parquet"))
    assert 10 < len(finished) < len(list(Path("runs").iterdir()))
    assert all((directory / "kb.parquet").exists() for directory in Path("runs").glob("fresh*"))
    # Loading rolls back an incomplete replacement, so every directory holds a complete run.
    for kb in {*finished, *(directory / "kb.parquet" for directory in Path("runs").glob("forced*"))}:
        added = kbtools.load(kb)[1].head
        assert len(list(kb.parent.iterdir())) == 6
        assert all(added in (kb.parent / name).read_text() for name in ("added.tsv", "decisions.tsv", "report.html"))
    assert Path("kb.csv").read_text() == "bee,IsA,insect\n"


@pytest.mark.parametrize("size_limit", [0, 1000, 4000, 5500])
def test_a_full_disk_gives_one_message_and_leaves_nothing(inputs, size_limit):
    result = kbtools.augment_kb(kbtools.load("kb.csv"), reviewed="new.csv")
    initial_files = set(Path().iterdir())
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, hard))
    try:
        with pytest.raises(KBToolsError, match="can't be written"):
            result.save("out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert set(Path().iterdir()) == initial_files
