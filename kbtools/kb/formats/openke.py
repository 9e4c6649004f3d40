"""OpenKE's id files: a count, and then `head tail relation` as integers, with the names in two files beside it."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from kbtools.core.errors import InputError
from kbtools.core.files import iter_numbered_lines
from kbtools.kb.rows import ReadOptions, TripleTable

NAME_FILES = ("entity2id.txt", "relation2id.txt")


def is_id_file(prefix: bytes) -> bool:
    return bool(re.match(rb"(\xef\xbb\xbf)?\d+[ \t]*[\r\n]+\d+[ \t]+\d+[ \t]+\d+[ \t]*([\r\n]|\Z)", prefix))


def read_id_file(path: Path, options: ReadOptions) -> TripleTable:
    entity_names, relation_names = (_read_names(path, path.with_name(name), options.encoding) for name in NAME_FILES)
    lines = iter_numbered_lines(path, options.encoding)
    _, expected_count = next(lines)
    line_numbers = []
    columns: dict[str, list[str]] = {"head": [], "relation": [], "tail": []}
    for line_number, line in lines:
        try:
            head_id, tail_id, relation_id = line.split()
            columns["head"].append(entity_names[head_id])
            columns["relation"].append(relation_names[relation_id])
            columns["tail"].append(entity_names[tail_id])
        except (KeyError, ValueError) as error:
            problem = (
                f"expected OpenKE's ids of a head, a tail and a relation, as listed in {' and '.join(NAME_FILES)}."
            )
            raise InputError(path, problem, line_number) from error
        line_numbers.append(line_number)
    if str(len(line_numbers)) != expected_count:
        raise InputError(path, f"has {len(line_numbers)} triples, but its first line says {expected_count}.")
    return TripleTable(str(path), pa.table(columns), np.array(line_numbers))


def _read_names(id_file: Path, path: Path, encoding: str | None) -> dict[str, str]:
    """Return the names in `path`, by id."""
    if not path.is_file():
        raise InputError(id_file, f"is an OpenKE id file, so {' and '.join(NAME_FILES)} must be in its directory.")
    rows = (line.rsplit(maxsplit=1) for _, line in iter_numbered_lines(path, encoding))
    return {row[1]: row[0] for row in rows if len(row) == 2}
