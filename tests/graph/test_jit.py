import runpy
import sys

import pytest
from numba.core import config

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="redirects the user cache with XDG_CACHE_HOME")

KERNEL_MODULE = """
from kbtools.graph.jit import jit_compile

@jit_compile
def increment(value):
    return value + 1
"""


@pytest.fixture
def call_kernel(write_file, tmp_path, monkeypatch):
    """Import a kernel afresh and call it. Return whether its machine code came from the cache."""
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("KBTOOLS_CACHE", str(tmp_path / "kbtools"))
    module_path = tmp_path / write_file("package/kernel.py", KERNEL_MODULE)

    def call_kernel():
        kernel = runpy.run_path(module_path, run_name=__name__)["increment"]
        assert kernel(1) == 2
        return bool(kernel.stats.cache_hits)

    return call_kernel


def test_kernels_are_cached_outside_the_package(call_kernel, tmp_path):
    assert [call_kernel(), call_kernel()] == [False, True]
    assert [path.name for path in (tmp_path / "package").iterdir()] == ["kernel.py"]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("corrupt", [lambda data: b"", lambda data: data[:300] + b"\xff" * 64 + data[364:]])
def test_a_corrupt_cache_file_is_replaced(call_kernel, tmp_path, pattern, corrupt):
    call_kernel()
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(corrupt(path.read_bytes()))
    assert [call_kernel(), call_kernel()] == [False, True]


def test_an_unwritable_user_cache_falls_back_to_the_kbtools_cache(call_kernel, write_file):
    write_file("user", "A file, so that no directory can be created here.")
    assert [call_kernel(), call_kernel()] == [False, True]


def test_kernels_run_without_any_writable_cache(call_kernel, write_file):
    write_file("user", "")
    write_file("kbtools", "")
    assert [call_kernel(), call_kernel()] == [False, False]
