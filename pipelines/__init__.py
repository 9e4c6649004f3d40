"""Training recipes, benchmarks and reproductions."""
