"""Knowledge bases that commit 76ccacb stored."""

import json
from pathlib import Path

import pandas as pd
import pytest

import kbtools

RELEASED = Path(__file__).parents[1] / "released" / "76ccacb"


@pytest.mark.parametrize("name", ["base.parquet", "reviewed.parquet", "from_rdf.parquet"])
def test_stored_kb_loads_every_row_and_column(name):
    expected = pd.read_parquet(RELEASED / name).drop(columns=["_head_id", "_tail_id"])
    pd.testing.assert_frame_equal(kbtools.load(RELEASED / name).to_pandas(), expected)


def test_stored_kb_keeps_its_schema_and_rejections():
    kb = kbtools.load(RELEASED / "reviewed.parquet")
    lines = (RELEASED / "reviewed.expected.jsonl").read_text(encoding="utf-8").splitlines()
    assert kb.to_arrow().to_pylist() == list(map(json.loads, lines))
    assert kb.schema["BornIn"].functional
    assert kb.rejected == (("goat", "CapableOf", "eat hay"),)


def test_exported_files_equal_their_parquet_copies():
    assert kbtools.load(RELEASED / "base.tsv") == kbtools.load(RELEASED / "base.parquet")
    from_turtle = kbtools.load(RELEASED / "reviewed.ttl")
    assert from_turtle == kbtools.load(RELEASED / "reviewed.parquet")
    assert from_turtle.generated.sum() == 2


def test_stored_kb_is_not_filtered_by_the_rules_for_tables():
    kb = kbtools.load(RELEASED / "unfiltered.parquet")
    assert list(kb) == [("cat", "IsA", "vehicle"), ("PersonX sings", "oEffect", "none"), ("US", "IsA", "US")]
    assert kb.extras["_head_id"].to_pylist() == ["7", "8", "9"]
