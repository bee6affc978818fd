"""How hot loops are compiled. They are cached on disk where that is safe, so that only the first start pays."""

import gc
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
from numba import __version__ as numba_version
from numba import njit, typeof
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable

from elsewise.core.version import VERSION

# For one that only kernels call and that allocates nothing. Counting references to its arrays would cost more than
# its work, and so would passing its bundles of arrays, which is why it is inlined. Wrappers for calls from Python would
# take longer to compile than it does.
inner_kernel = register_jitable(error_model="numpy", _nrt=False, no_cfunc_wrapper=True, forceinline=True)

# For `first_start`: whom to tell that a kernel must be compiled, and in its second process, each kernel's signatures.
on_cache_miss: ContextVar[Callable[[], None]] = ContextVar("on_cache_miss", default=lambda: None)
noted_calls: dict[tuple[Any, tuple[Any, ...]], None] | None = None


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a function that Python calls. Without a cache it is compiled again in each process."""
    compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if compiled is function:  # under NUMBA_DISABLE_JIT
        return _interpreted(function)
    with suppress(RuntimeError, OSError):  # numba raises RuntimeError if it finds no folder that it can write to
        cache = _OptionalCache(function)
        if is_private(Path(cache.cache_path)):
            compiled._cache = cache  # as `Dispatcher.enable_caching` does
    compiled.compile = _without_collecting()(compiled.compile)
    return compiled if noted_calls is None else _noting(compiled, noted_calls)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """numba makes so many objects that looking for garbage among them would take an eighth of its time."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()


def _noting(compiled: Any, calls: dict[tuple[Any, tuple[Any, ...]], None]) -> Callable[..., Any]:
    def run(*arguments: Any) -> Any:
        calls.setdefault((compiled, tuple(map(typeof, arguments))))
        return _interpreted(compiled.py_func)(*arguments)

    return run


def _interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    """As numba runs it: a record's fields are attributes, and arithmetic overflows without a warning."""

    @wraps(function)
    def run(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*map(_with_records, arguments))

    return run


def _with_records(argument: Any) -> Any:
    if isinstance(argument, np.ndarray) and argument.dtype.names:
        return argument.view((np.record, argument.dtype))
    return argument._make(map(_with_records, argument)) if hasattr(argument, "_make") else argument


def is_private(folder: Path) -> bool:
    """Whether nobody but this user and root can put files in a folder. A cache holds code, which loading runs."""
    if not hasattr(os, "geteuid"):
        return True  # on Windows the mode says nothing, and numba's folders lie in the user's own profile
    folder = folder.resolve()
    for path in (folder, *folder.parents):
        status = path.stat()
        others_write = status.st_mode & stat.S_IWOTH or (
            status.st_mode & stat.S_IWGRP and status.st_gid != os.getegid()
        )
        # In a sticky folder such as /tmp, others can add entries but cannot replace ours.
        guarded = path != folder and status.st_mode & stat.S_ISVTX
        if status.st_uid not in (0, os.geteuid()) or (others_write and not guarded):
            return False
    return True


class _LabelledFile(IndexDataCacheFile):
    """numba writes the index before the code, so another process may find older code under a new entry."""

    def save(self, key: Any, data: Any) -> None:
        super().save(key, ((numba_version, self._source_stamp, key), data))

    def load(self, key: Any) -> Any:
        label, data = super().load(key) or (None, None)
        return data if label == (numba_version, self._source_stamp, key) else None


class _OptionalCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _LabelledFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):  # whatever is wrong with a cached file, compiling again mends it
            if (loaded := super().load_overload(sig, target_context)) is not None:
                return loaded
        on_cache_miss.get()()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        # numba watches only the kernel's own file, and an upgrade may change one that it calls.
        return (*super()._index_key(sig, codegen), VERSION)
