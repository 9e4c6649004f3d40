import re
import runpy
import shlex
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if re.search("```(sh|python)", page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, run_cli, write_file):
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(code, {})
            continue
        for program, *arguments in map(shlex.split, code.splitlines()):
            if program == "echo":
                write_file(arguments[-1], arguments[0])
            else:
                assert program == "kbtools"
                assert run_cli(*arguments).out or Path(arguments[arguments.index("-o") + 1]).exists()


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text() == runpy.run_path(ROOT / "pipelines/reference.py")["render_page"]()


def test_the_gpu_environment_has_the_same_libraries():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = re.findall(r"^      - (.*)", (ROOT / "environment.yml").read_text(), re.MULTILINE)
    assert {name.split(">")[0] for name in set(required) ^ set(listed)} == {"faiss-cpu", "faiss-gpu"}


def test_each_row_of_the_reference_has_as_many_cells_as_its_header():
    page = runpy.run_path(ROOT / "pipelines/reference.py")["render_page"]()
    for table in re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1
    assert "`PathFilter(directed=False, relations=()," in page
