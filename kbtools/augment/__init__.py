"""Generation proposes facts; the filter decides."""
