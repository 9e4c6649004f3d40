"""Every command runs with a pseudo-terminal as its standard output and error, which enables tables and progress."""

import gzip
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress

import pytest
import typer

import kb_data
from kbtools.cli.main import app, main

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")

# Each command line, and text that it must print.
COMMANDS = {
    "stats kb.tsv": "facts",
    "export kb.tsv --around bee": "insect",
    "query kb.tsv 'SELECT ?x { c:bee r:IsA/rdfs:label ?x }'": "insect",
    "download conceptnet -o downloads": "conceptnet-assertions",
    "extract-paths kb.tsv --from bee --to insect": "bee is a kind of insect",
    "extract-paths kb.tsv --text text.txt": "bee is a kind of insect",
    "extract-paths kb.tsv --questions questions.csv --subgraphs graphs.npz": "bee is a kind of insect",
    "extract-paths kb.tsv --sample 3": "score",
    "align kb.tsv text.txt": "Paired",
    "train --pairs pairs.tsv --init default --steps 1 -o out": "",
    "translate text.txt --to path": "insect",
    "fit-completer kb.tsv --quick -o out": "",
    "complete kb.tsv --queries queries.tsv": "",
    "augment-kb kb.tsv --text text.txt -o out": "",
    "audit kb.tsv --quick": "",
    "evaluate translation pairs.tsv": "",
    "evaluate completion kb.tsv labelled.tsv": "",
    "evaluate classification kb.tsv labelled.tsv": "",
}


@contextmanager
def open_terminal():
    """Yield a stream to a pseudo-terminal, and a future of all that is written to it."""
    reader_descriptor, writer_descriptor = os.openpty()

    def read_output():
        chunks = []
        with suppress(OSError):  # Linux reports the end of a terminal's output as EIO.
            while chunk := os.read(reader_descriptor, 65536):
                chunks.append(chunk)
        os.close(reader_descriptor)
        return b"".join(chunks).decode()

    with ThreadPoolExecutor(1) as executor, os.fdopen(writer_descriptor, "w", encoding="utf-8") as terminal:
        yield terminal, executor.submit(read_output)


@pytest.fixture(autouse=True)
def input_files(write_file, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "160")
    header, *rows = kb_data.SAMPLE_KB.read_text().splitlines()
    write_file("kb.tsv", "\n".join([header, *rows[::20], *(row for row in rows if row.startswith("bee\t"))]))
    write_file("text.txt", "A bee is an insect.\nCows eat grass.\n")
    write_file("questions.csv", "question,A,B\nWhat is a bee?,insect,fish\n")
    write_file("pairs.tsv", "sentence\thead\trelation\ttail\nA bee is an insect.\tbee\tIsA\tinsect\n")
    write_file("queries.tsv", "head\trelation\ttail\nwasp\tIsA\t?\n")
    write_file("labelled.tsv", "head\trelation\ttail\tlabel\nhornet\tIsA\tinsect\t1\nbee\tIsA\tfish\t0\n")
    # A complete file is not downloaded again, so the command makes no connection.
    write_file("downloads/conceptnet-assertions-5.7.0.csv.gz", gzip.compress(b"content\n"))


def list_command_names(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from (f"{name} {subcommand}" for subcommand in list_command_names(command))
        else:
            yield name


def test_every_command_has_a_terminal_test():
    for name in list_command_names(typer.main.get_command(app)):
        assert any(command.startswith(f"{name} ") for command in COMMANDS)


@pytest.mark.parametrize(("command", "expected"), COMMANDS.items(), ids=list(COMMANDS))
def test_a_command_succeeds_on_a_terminal(command, expected):
    with (
        open_terminal() as (terminal, output),
        redirect_stdout(terminal),
        redirect_stderr(terminal),
        pytest.raises(SystemExit) as exit_info,
    ):
        main(shlex.split(command))
    assert not exit_info.value.code
    assert output.result().strip()
    assert expected in output.result()


def test_a_subprocess_prints_progress_and_a_table_on_a_terminal():
    command = [sys.executable, "-m", "kbtools", "extract-paths", "kb.tsv", "--questions", "questions.csv"]
    with open_terminal() as (terminal, output):
        process = subprocess.run(command, stdout=terminal, stderr=terminal)
    assert process.returncode == 0, output.result()
    assert "Finding paths" in output.result()
    assert "bee is a kind of insect" in output.result()
    assert "\t" not in output.result()
