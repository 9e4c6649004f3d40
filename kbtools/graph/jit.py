"""Compiling kernels with numba, through a cache that may be corrupt, read-only or missing."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
import xxhash
from numba.core import caching, serialize

from kbtools.core.cache import get_cache_directory


def jit_compile[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on its first call. It releases the GIL, and its machine code is cached for each user."""
    dispatcher = numba.njit(nogil=True)(function)
    with suppress(RuntimeError):  # No cache directory is writable, so each process compiles.
        vars(dispatcher)["_cache"] = _KernelCache(function)
    return cast(F, dispatcher)


class _FallbackLocator(caching.UserWideCacheLocator):
    """The cache directory of kbtools, for a user whose home directory is read-only."""

    def get_cache_path(self) -> str:
        return str(get_cache_directory() / "numba" / Path(super().get_cache_path()).name)


class _ChecksumSerializer(caching.CompileResultCacheImpl):
    """Verifies machine code before it is loaded, because corrupt code would crash the process."""

    # numba's default list starts with the package's own directory.
    _locator_classes = [caching.UserProvidedCacheLocator, caching.UserWideCacheLocator, _FallbackLocator]  # noqa: RUF012

    def reduce(self, compile_result: Any) -> tuple[bytes, bytes]:
        payload = serialize.dumps(super().reduce(compile_result))
        return xxhash.xxh3_128_digest(payload), payload

    def rebuild(self, target_context: Any, entry: tuple[bytes, bytes]) -> Any:
        checksum, payload = entry
        if checksum != xxhash.xxh3_128_digest(payload):
            raise ValueError("The checksum of a cached kernel does not match.")
        return super().rebuild(target_context, pickle.loads(payload))


class _KernelCache(caching.Cache):
    """Treats an unreadable entry as a miss, and ignores a failed write."""

    _impl_class: Any = _ChecksumSerializer

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # Unpickling corrupt data can raise any exception.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        with suppress(Exception):  # Saving reads the index too, which is still corrupt if `flush` failed.
            super().save_overload(signature, compile_result)
