"""Name normalization: which spellings identify the same node or relation."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from kbtools.core.arrow import map_matching

ROLES = ("head", "relation", "tail")
INNER_CAPITAL_PATTERN = r"[\pL\pN\pM]\p{Lu}"  # In RE2 syntax, for Arrow.
_UNNORMALIZED_PATTERN = r"[^ -@\[-^`-~]|^ | $|  "  # A capital, an underscore, non-ASCII or extra spaces.
_WORD = re.compile(r"[^\W_]+")


class Triple(NamedTuple):
    """One fact."""

    head: str
    relation: str
    tail: str

    @property
    def entities(self) -> tuple[str, str]:
        """The head and the tail."""
        return self.head, self.tail


def normalize_node_name(name: str) -> str:
    """Return `name` in lower case and NFC, with single spaces. A free-standing `___` is a blank, not a separator.

    >>> normalize_node_name(" Ice_Cream "), normalize_node_name("paints ___ red")
    ('ice cream', 'paints ___ red')
    """
    return _normalize_spacing(unicodedata.normalize("NFC", name.lower()))


def normalize_node_names(names: pa.Array) -> pa.Array:
    return map_matching(names, _UNNORMALIZED_PATTERN, normalize_node_name)


def compute_node_identity(name: str) -> str:
    """Return the key that two spellings of one node share: the normalized name, but for words with an inner capital.

    >>> [compute_node_identity(name) for name in ("Ice_Cream", "US Navy", "Us", "mW", "MW")]
    ['ice cream', 'US navy', 'us', 'mW', 'MW']
    """
    if name[1:] == name[1:].lower():
        return normalize_node_name(name)
    folded = _WORD.sub(_fold_initial_capital, unicodedata.normalize("NFC", name))
    return _normalize_spacing(unicodedata.normalize("NFC", folded))


def compute_node_identities(names: pa.Array) -> pa.Array:
    return map_matching(names, _UNNORMALIZED_PATTERN, compute_node_identity)


def _fold_initial_capital(match: re.Match[str]) -> str:
    word = match[0]
    return word.lower() if word[1:] == word[1:].lower() else word


def _normalize_spacing(name: str) -> str:
    return " ".join(" ".join(word.replace("_", " ").split()) or word for word in name.split())


def normalize_identifier(name: str) -> str:
    """Return the form in which relations and column names are matched: `IS A` and `is_a` give `isa`."""
    return re.sub(r"(?<=.)[\s_-]+", "", name.strip().lower())


def split_relation_name(relation: str) -> str:
    """Return the words of a relation's name: `HasFirstSubevent` gives `has first subevent`."""
    return normalize_node_name(re.sub(r"(?<=[a-z])(?=[A-Z])|/", " ", relation))


def format_triples(triples: Iterable[Triple]) -> str:
    """Format `triples` for one cell of a table."""
    return "; ".join(" | ".join(triple) for triple in triples)
