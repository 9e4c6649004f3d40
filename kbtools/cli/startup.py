"""Process-wide settings, which the command applies and the library never does."""

import gc
import os
import signal
import sys

GC_THRESHOLD = 100_000


def configure_process() -> None:
    # In a short process, zeroing huge pages and collecting garbage during imports cost more time than they save.
    os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    gc.set_threshold(GC_THRESHOLD)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "0" if sys.stderr.isatty() else "1")
    # SystemExit unwinds the stack, which removes temporary output files.
    signal.signal(signal.SIGTERM, lambda signal_number, _: sys.exit(128 + signal_number))
