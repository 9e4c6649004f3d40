from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from pathlib import Path

import pytest

from kbtools import KBToolsError
from kbtools.core.output import create_atomic_directory, open_atomic_file, reserve_output_directory


def read_files(directory):
    return {file.name: file.read_text() for file in directory.iterdir() if file.is_file()}


def write_run(directory, content, *, force=False):
    with create_atomic_directory(directory, force=force, last="kb") as temp_directory:
        for name in ("kb", "report"):
            (temp_directory / name).write_text(content)


def test_interrupted_write_keeps_the_old_file_and_no_temp_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), open_atomic_file(tmp_path / "a") as output:
        output.write(b"new")
        raise KeyboardInterrupt
    assert read_files(tmp_path) == {"a": "old"}


def test_full_disk_raises_kbtools_error_and_leaves_no_file(tmp_path):
    with pytest.raises(KBToolsError, match="No space"), create_atomic_directory(tmp_path / "out") as temp_directory:
        (temp_directory / "a").write_text("whole")
        raise OSError(28, "No space left on device")
    assert not list(tmp_path.iterdir())


def test_force_replaces_output_files_and_keeps_others(tmp_path):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "kb").write_text("old")
    with pytest.raises(KBToolsError, match="--force"):
        write_run(tmp_path, "new")
    write_run(tmp_path, "new", force=True)
    assert read_files(tmp_path) == {"kb": "new", "report": "new", "notes": "mine"}


@pytest.mark.parametrize("failing_move", range(4))
def test_failed_force_restores_the_old_run(tmp_path, monkeypatch, failing_move):
    write_run(tmp_path / "out", "old")
    move_into = Path.move_into
    move_indices = iter(range(100))

    def move_or_fail(path, directory):
        if next(move_indices) == failing_move:
            raise OSError(5, "Input/output error")
        return move_into(path, directory)

    monkeypatch.setattr(Path, "move_into", move_or_fail)
    with pytest.raises(KBToolsError, match="Input/output"):
        write_run(tmp_path / "out", "new", force=True)
    assert read_files(tmp_path / "out") == {"kb": "old", "report": "old"}
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_force_does_not_replace_a_directory_by_a_file(tmp_path):
    (tmp_path / "kb").write_text("old")
    (tmp_path / "report").mkdir()
    with pytest.raises(KBToolsError, match="report: is a directory"):
        write_run(tmp_path, "new", force=True)
    assert read_files(tmp_path) == {"kb": "old"}


@pytest.mark.parametrize("force", [False, True])
def test_second_concurrent_run_is_refused(tmp_path, force):
    with reserve_output_directory(tmp_path / "out"), ThreadPoolExecutor(1) as pool:
        with pytest.raises(KBToolsError, match="another run"):
            pool.submit(Context().run, write_run, tmp_path / "out", "second", force=force).result()
        write_run(tmp_path / "out", "first")
    assert read_files(tmp_path / "out") == {"kb": "first", "report": "first"}
    write_run(tmp_path / "out", "third", force=True)


@pytest.mark.parametrize("arguments", [["augment-kb", "sample", "--undo", "run"], ["fit-completer", "sample"]])
def test_command_refuses_a_reserved_directory_before_it_starts(run_cli, arguments):
    with reserve_output_directory(Path("out")):
        assert "another run" in Context().run(run_cli, *arguments, "-o", "out", "--force", fails=True)


@pytest.mark.parametrize("completed_move_count", range(5))
def test_next_run_recovers_from_a_kill_at_any_move(tmp_path, monkeypatch, completed_move_count):
    """A copy of the directory is what a process that is killed at that moment leaves."""
    write_run(tmp_path / "out", "old")
    move_into = Path.move_into
    move_counts = iter(range(1, 100))

    def move_and_copy(path, directory):
        if completed_move_count == 0 and not (tmp_path / "killed").exists():
            (tmp_path / "out").copy(tmp_path / "killed")
        move_into(path, directory)
        if next(move_counts) == completed_move_count:
            (tmp_path / "out").copy(tmp_path / "killed")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "move_into", move_and_copy)
        write_run(tmp_path / "out", "new", force=True)
    with pytest.raises(KBToolsError, match="is not empty"):
        write_run(tmp_path / "killed", "third")
    expected = "new" if completed_move_count == 4 else "old"
    assert {file.name: file.read_text() for file in (tmp_path / "killed").iterdir()} == dict.fromkeys(
        ["kb", "report"], expected
    )
