"""Speed compared with other libraries, and the quality of path ranking. Measure time on an idle machine."""
