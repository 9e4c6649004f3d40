"""A short run of `pipelines.fuzz_readers`."""

import runpy
from pathlib import Path

import pytest

FUZZER = runpy.run_path(Path(__file__).parents[2] / "pipelines" / "fuzz_readers.py")


@pytest.fixture(scope="module")
def sample_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("samples")
    FUZZER["write_samples"](directory)
    return directory


@pytest.mark.parametrize("name", FUZZER["SAMPLE_NAMES"])
def test_mutated_input_loads_or_raises_kbtools_error(sample_directory, name):
    assert FUZZER["get_reader"](Path(name))(sample_directory / name)
    results = FUZZER["run_mutations"](sample_directory / name, count=25, seed=0)
    assert [result for result in results if result not in ("loaded", "refused")] == []
