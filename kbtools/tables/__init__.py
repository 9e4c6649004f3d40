"""Reading and writing tables, with no knowledge of triples."""
