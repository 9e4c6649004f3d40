"""Facts as a table, their relations and their file formats."""
