import pytest

import kbtools

PREFIXES = """@prefix : <http://example.org/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""


@pytest.fixture
def load_turtle(write_file):
    """Load a knowledge base from Turtle statements, with the common prefixes declared."""
    return lambda statements, name="kb.ttl": kbtools.load(write_file(name, PREFIXES + statements))
