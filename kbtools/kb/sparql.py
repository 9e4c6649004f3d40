"""SPARQL over a knowledge base, on Oxigraph."""

import re
import secrets
from contextlib import suppress

import pyoxigraph
lazy import pandas as pd

from kbtools.core.errors import KBToolsError, require
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.formats import minting
from kbtools.kb.formats.rdf_syntax import TEXT_TOKEN, find_excess_nesting
from kbtools.kb.ontology.terms import NAMESPACES
from kbtools.kb.sparql_store import open_store
from kbtools.tables.records import records_to_table

# Oxigraph recurses over brackets and over chains of operators, and a stack overflow would end the process.
MAX_NESTING_DEPTH = 100
MAX_OPERATOR_COUNT = 2000
NUMERIC_DATATYPES = {"integer": int, "decimal": float, "double": float}

_TOKEN = re.compile(
    rf"""<(?:[^<>\s(){{}}"]++|\([^<>\s()]*+\))*+>|{TEXT_TOKEN}"""
    r"|(?P<open>[\[({]|<<)|(?P<close>[])}]|>>)|(?P<name>(?:[^\W\d]\w*+)?:[\w%-]*+)|[?$]?\w++|(?P<operator>\|\||&&|[!+*/|-])"
)
# The keyword, with each letter literal or as a codepoint escape.
_SERVICE_KEYWORD = re.compile(
    "".join(rf"(?:{letter}|\\u[+0]+(?:{ord(letter):x}|{ord(letter.upper()):x}))" for letter in "service"), re.IGNORECASE
)


def query(kb: KnowledgeBase, sparql: str, *, base_iri: str | None = None, provenance: bool = False) -> pd.DataFrame:
    """Run a query over the RDF that `save` would write. The prefixes `c:` and `r:` are predefined.

    >>> kb = KnowledgeBase.from_triples([("bee", "IsA", "Insect"), ("bee", "lives in", "hive")])
    >>> query(kb, "SELECT ?kind { ?x r:lives_in c:hive; r:IsA/rdfs:label ?kind }")
         kind
    0  Insect
    """
    namespaces = minting.resolve_namespaces(kb, base_iri)
    prefixes = namespaces.prefixes | NAMESPACES
    _validate_size(sparql)
    _validate_syntax(sparql, prefixes)
    expanded_sparql = _expand_relation_names(sparql, kb, namespaces)
    if expanded_sparql != sparql:
        _validate_syntax(expanded_sparql, prefixes)
    store = kb.get_or_build_index(("store", base_iri, provenance), lambda: open_store(kb, base_iri, provenance))
    try:
        results = store.query(expanded_sparql, prefixes=prefixes)
        if isinstance(results, pyoxigraph.QueryBoolean):
            return pd.DataFrame({"answer": [bool(results)]})
        if isinstance(results, pyoxigraph.QueryTriples):
            column_names = ["subject", "predicate", "object"]
        else:
            column_names = [variable.value for variable in results.variables]
        records = [dict(zip(column_names, map(_convert_term, row), strict=True)) for row in results]
    except RuntimeError as error:
        raise KBToolsError(f"The query failed: {error}.") from error
    return records_to_table(records).to_pandas().reindex(columns=column_names)


def _convert_term(term: object) -> str | float | None:
    if isinstance(term, pyoxigraph.Literal):
        with suppress(KeyError, ValueError):
            return NUMERIC_DATATYPES[term.datatype.value.removeprefix(NAMESPACES["xsd"])](term.value)
    if isinstance(term, pyoxigraph.Literal | pyoxigraph.NamedNode):
        return term.value
    return None if term is None else str(term)


def _expand_relation_names(sparql: str, kb: KnowledgeBase, namespaces: minting.Namespaces) -> str:
    """Replace `r:capital_of` by the IRI of the relation "capital of", unless the query declares `r:` itself."""
    if re.search(r"(?i:prefix)\s*r:", sparql):
        return sparql
    names = kb.relations.names.to_pylist()
    terms = minting.get_relation_terms(kb, namespaces).to_pylist()
    term_by_name = {f"r:{name.replace(' ', '_')}": term for name, term in zip(names, terms, strict=True)}
    existing_terms = set(terms)

    def expand_token(token: re.Match[str]) -> str:
        is_existing_term = f"<{namespaces.relations}{token[0][2:]}>" in existing_terms
        return token[0] if is_existing_term else term_by_name.get(token[0], token[0])

    return _TOKEN.sub(expand_token, sparql)


def _validate_size(sparql: str) -> None:
    line = find_excess_nesting(sparql, _TOKEN, MAX_NESTING_DEPTH)
    require(line is None, f"The query is nested more than {MAX_NESTING_DEPTH} levels deep, on line {line}.")
    operator_count = sum(token.lastgroup == "operator" or token[0] == "{" for token in _TOKEN.finditer(sparql))
    require(
        operator_count <= MAX_OPERATOR_COUNT,
        f"The query has {operator_count:,} operators and groups, and the limit is {MAX_OPERATOR_COUNT:,}. "
        "List alternatives with VALUES or IN.",
    )


def _validate_syntax(sparql: str, prefixes: dict[str, str]) -> None:
    """Refuse invalid syntax, and SERVICE, the only construct by which Oxigraph reaches the network.

    A marker is inserted into every occurrence of the word. That renames variables and prefixes consistently, and
    invalidates only the keyword, so Oxigraph's own parser decides. The marker is random, so that a query cannot
    declare a prefix that the marked keyword would match.
    """
    marker = f"x{secrets.token_hex(8)}"

    def insert_marker(keyword: re.Match[str]) -> str:
        first_letter = re.match(r"\\[uU][+0]+..|.", keyword[0])
        length = first_letter.end() if first_letter else 1
        return keyword[0][:length] + marker + keyword[0][length:]

    marked_sparql = _SERVICE_KEYWORD.sub(insert_marker, sparql)
    try:
        with suppress(RuntimeError):  # The real query reports evaluation errors.
            pyoxigraph.Store().query(marked_sparql, prefixes=prefixes)
    except SyntaxError as error:
        if re.search(rf"(?i){marker}[\w\\+]+\s*(silent\b|[<?$#]|\S*:\S*\s*\{{)", marked_sparql):
            raise KBToolsError("SERVICE is not allowed: a query never reaches the network.") from error
        raise KBToolsError(f"Not a valid SELECT, ASK, CONSTRUCT or DESCRIBE query: {error}") from error
    except UnicodeEncodeError as error:
        raise KBToolsError("The query is not valid Unicode.") from error
