"""The filter: an index of triples, checks that find violations in it, and a resolver that decides."""
