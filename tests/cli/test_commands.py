import json
import os
import re
import subprocess
import sys

import pytest
import torch

import kb_data
import kbtools


def test_help_imports_no_numerical_library():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kbtools", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in trace.stderr.splitlines()}
    assert "extract-paths" in trace.stdout
    assert not imported & {"numpy", "pyarrow", "pandas", "torch", "numba"}


def test_version_option_prints_the_package_version(run_cli):
    assert run_cli("--version").out == f"kbtools {kbtools.__version__}\n"


def test_stats_and_query(run_cli, sample_kb):
    assert json.loads(run_cli("stats", "sample", "--json").out)["facts"] == len(sample_kb)
    assert {"x": "insect"} in run_cli("query", "sample", "SELECT ?x { c:bee r:IsA/rdfs:label ?x }").rows


def test_export_filters_merges_and_compares(run_cli, write_file):
    write_file("a.csv", "a,IsA,b,1\nc,IsA,d,3\ne,HasA,f,2\n")
    write_file("b.csv", "A,IsA,B\nx,IsA,y\n")

    def export_heads(*options):
        return [row["head"] for row in run_cli("export", "a.csv", *options).rows]

    assert export_heads("--merge", "b.csv") == ["a", "c", "e", "x"]
    assert export_heads("--minus", "b.csv", "--relation", "is a") == ["c"]
    assert export_heads("--min-weight", 2, "--exclude-relation", "IsA") == ["e"]
    assert export_heads("--around", "d") == ["c"]
    assert export_heads("--min-weight", 9) == []


def test_extract_paths_writes_the_documented_fields(run_cli, write_file, sample_kb, tmp_path):
    write_file("pairs.csv", "Target;Source\nhoney;bee\nbee;no such thing\n")
    summary = run_cli("extract-paths", "sample", "--pairs", "pairs.csv", "--top-k", 3, "-o", "paths.jsonl").err
    assert "1 unknown concept" in summary
    assert [json.loads(line) for line in (tmp_path / "paths.jsonl").read_text().splitlines()] == [
        {
            "source": "bee",
            "target": "honey",
            "nodes": [*p.nodes],
            "relations": [*p.relations],
            "forward": [*p.forward],
            "score": p.score,
            "text": p.text,
        }
        for p in kbtools.find_paths(sample_kb, "bee", "honey", top_k=3)
    ]


def test_extract_paths_from_text_and_by_sampling(run_cli, write_file):
    rows = run_cli(
        "extract-paths", "sample", "--text", write_file("t.txt", "Hm.\n\nThe bees and the honey."), "--top-k", 1
    ).rows
    assert [(row["line"], row["source"], row["target"]) for row in rows] == [("3", "bee", "honey")]
    assert len(run_cli("extract-paths", "sample", "--sample", 7).rows) == 7


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("export missing.tsv -o out.ttl", "missing.tsv: can't be read"),
        ("export empty.tsv -o out.ttl", "empty.tsv: the file is empty"),
        ("export short.tsv -o out.ttl", "short.tsv, line 2"),
        ("export short.tsv -o short.tsv", "also an input"),
        ("export sample -o out.doc", "names no format"),
        ("export sample -o out.ttl --base-iri nonsense", "no base IRI"),
        ("export sample -o out.tsv --relation Isaa", 'Did you mean "IsA"'),
        ("extract-paths sample --from beee --to honey -o out.jsonl", 'Did you mean "bee"'),
        ("extract-paths sample --from bee", "Give one of"),
        ("extract-paths sample --from bee --to honey --all --max-paths 1 -o out.jsonl", "over 1 paths"),
        ("extract-paths sample --questions short.tsv -o out.jsonl", "expected a header"),
        ("translate empty.tsv --to path -o out.tsv", "empty"),
        ("translate short.tsv --to path --model nowhere -o out.tsv", "no model.json"),
        ("train --pairs short.tsv -o out", "sentence, head"),
        ("train -o out", "needs pairs"),
        ("augment-kb short.tsv --text short.tsv -o out", "short.tsv, line 2"),
        ("augment-kb sample --text missing.txt -o out", "missing.txt"),
        ("augment-kb sample --triples short.tsv -o out", "short.tsv, line 2"),
    ],
)
def test_invalid_input_gives_one_error_and_no_output(run_cli, write_file, command, message):
    write_file("empty.tsv", "")
    write_file("short.tsv", "bee\tIsA\tinsect\nant\tIsA\n")
    assert message in run_cli(*command.split(), fails=True)
    assert sorted(os.listdir()) == ["empty.tsv", "short.tsv"]  # noqa: PTH208


def test_a_failed_encoder_download_gives_one_error(write_file, tmp_path):
    command = [
        sys.executable,
        "-m",
        "kbtools",
        "augment-kb",
        "sample",
        "--text",
        write_file("t.txt", "Bees fly."),
        "-o",
        "out",
    ]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "nothing")}
    result = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: Can't download config.json of the encoder")
    assert result.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_device_cuda_without_a_gpu_is_an_error(run_cli, write_file):
    assert "no CUDA GPU" in run_cli(
        "translate", write_file("t.txt", "Bees fly."), "--to", "path", "--device", "cuda", fails=True
    )


@pytest.mark.parametrize(
    ("command", "unused_modules"),
    [
        (["audit", "sample", "--quick"], "torch faiss distributed"),
        (["query", "sample", "SELECT ?x WHERE { ?x r:IsA c:insect }"], "torch numba"),
        (["extract-paths", "sample", "--questions", kb_data.SAMPLE_QUESTIONS], "transformers faiss distributed"),
        (["extract-paths", "sample", "--from", "bee", "--to", "honey"], "torch spacy faiss distributed"),
    ],
    ids=["audit", "query", "questions", "pair"],
)
def test_a_subprocess_skips_unused_imports_and_prints_the_same_output(run_cli, command, unused_modules):
    process = subprocess.run([sys.executable, "-v", "-m", "kbtools", *command], capture_output=True, text=True)
    assert process.stdout == run_cli(*command).out != ""
    imported = set(re.findall(r"^import '([\w.]+)'", process.stderr, re.MULTILINE))
    assert "pyarrow" in imported
    assert not imported & set(unused_modules.split())


def test_linking_a_plural_to_its_singular_is_reported(run_cli):
    outcome = run_cli("extract-paths", "sample", "--from", "bees", "--to", "honey", "--top-k", 1)
    assert (outcome.rows[0]["source"], outcome.err) == ("bee", 'Using "bee" for "bees".\n')
