import os
import subprocess
import sys

import pytest

import kbtools


@pytest.fixture
def big_file(write_file, tmp_path, monkeypatch):
    monkeypatch.setenv("KBTOOLS_CACHE", str(tmp_path / "cache"))
    return write_file("big.tsv", "".join(f"node {n}\tlikes\tnode {n + 1}\t2\n" for n in range(50_000)))


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data.replace(b"likes", b"hates"), lambda _: b""]
)
def test_damaged_cache_entry_does_not_change_the_result(big_file, tmp_path, damage):
    first = kbtools.load(big_file)
    (entry,) = (tmp_path / "cache" / "kb").iterdir()
    assert kbtools.load(big_file).to_pandas().equals(first.to_pandas())
    entry.write_bytes(damage(entry.read_bytes()))
    assert kbtools.load(big_file).to_pandas().equals(first.to_pandas())


def test_cache_key_covers_content_options_and_schema(big_file):
    assert kbtools.load(big_file)[0] == ("node 0", "likes", "node 1")
    assert kbtools.load(big_file, columns="tail,relation,head")[0] == ("node 1", "likes", "node 0")
    assert kbtools.load(big_file, schema=kbtools.Schema({"Likes": kbtools.Relation()}))[0].relation == "Likes"
    big_file.write_text(big_file.read_text().replace("likes", "hates"))
    assert kbtools.load(big_file)[0].relation == "hates"


def test_unwritable_cache_is_skipped(big_file, write_file):
    write_file("cache", "a file where the directory should be")
    assert len(kbtools.load(big_file)) == 50_000


def test_concurrent_processes_share_a_cache(big_file, tmp_path):
    command = [sys.executable, "-m", "kbtools", "export", big_file]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (run.communicate()[0] for run in runs)
    assert first == second
    assert first.count(b"\n") == 50_001
    assert len(list((tmp_path / "cache" / "kb").iterdir())) == 1


def test_oversized_file_is_refused_before_it_is_read_or_hashed(write_file, monkeypatch):
    monkeypatch.delattr("kbtools.kb.io.compute_file_hash")
    os.truncate(file := write_file("huge.tsv", "a\tb\tc\n"), 9 * 10**9)
    with pytest.raises(kbtools.KBToolsError, match="over 2 GB"):
        kbtools.read_sentences([file])
    with pytest.raises(kbtools.KBToolsError, match="over 2 GB"):
        kbtools.load(file)
