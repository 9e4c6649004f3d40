"""Measurements behind the defaults of the completer."""
