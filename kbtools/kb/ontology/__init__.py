"""The vocabulary and axioms of RDFS, OWL, SKOS and OBO."""
