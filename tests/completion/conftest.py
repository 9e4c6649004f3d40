from pathlib import Path

import pytest

import kbtools


@pytest.fixture(scope="session")
def released_directory():
    return Path(__file__).parents[1] / "released" / "76ccacb"


@pytest.fixture(scope="session")
def farm_kb(released_directory):
    return kbtools.load(released_directory / "base.tsv")


@pytest.fixture(scope="session")
def farm_completer(farm_kb):
    return kbtools.fit_completer(farm_kb, quick=True)
