"""Fixtures for the tests, and for the examples in docstrings."""

import csv
import io
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

import kbtools
from kbtools.cli.main import main

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KBTOOLS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def sample_kb():
    return kbtools.load("sample")


@pytest.fixture(scope="session")
def model():
    return kbtools.DualTKB.load()


@pytest.fixture(scope="session")
def public_data():
    directory = Path(__file__).parent.parent / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return directory


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    """Writes a file into a fresh working directory."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Path(name)

    return write_file


class CliResult(NamedTuple):
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out), delimiter="\t", quoting=csv.QUOTE_NONE))


@pytest.fixture
def run_cli(capsys, write_file):
    """Runs a command in a fresh working directory. With `fails`, returns its error message."""

    def run_cli(*arguments, fails=False):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        result = CliResult(*capsys.readouterr())
        if fails:
            assert isinstance(exit_info.value.code, str), result
            return exit_info.value.code
        assert not exit_info.value.code, result
        return result

    return run_cli
