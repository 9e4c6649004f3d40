"""One reader and writer for each family of formats."""
