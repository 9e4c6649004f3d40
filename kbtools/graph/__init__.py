"""Path search, ranking, sampling and analysis."""
