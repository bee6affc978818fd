"""Shares the compiling of a first start with a second process.

numba compiles on one core, and only when a kernel is first called. The second process learns which kernels are to come
from a small job, which it interprets. It compiles them into the cache from the last to the first, while this process
works from the first to the last, and so each does about half.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from joblib import cpu_count

from elsewise.core import kernels


@contextmanager
def compiling_ahead(warm_up: Callable[[], object] | None) -> Iterator[None]:
    """Once a kernel is missing from the cache, a second process compiles those that `warm_up` calls.

    Nothing waits for it, and it ends with the block. If it fails, this process only has more to compile.
    """
    with ExitStack() as stack:

        @cache
        def start() -> None:
            # In a frozen or embedded Python, the executable is the user's application.
            if warm_up is None or cpu_count() < 2 or not Path(sys.executable or "").name.startswith("python"):
                return
            with suppress(OSError):
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, pickle.dumps(warm_up).hex()],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                stack.enter_context(process)
                stack.callback(process.kill)

        stack.callback(kernels.on_cache_miss.reset, kernels.on_cache_miss.set(start))
        yield


def _compile_backwards(pickled: bytes) -> None:
    calls = kernels.noted_calls = {}  # before the kernels are imported, which unpickling does
    pickle.loads(pickled)()
    for compiled, signature in reversed(calls):
        compiled.compile(signature)


if __name__ == "__main__":
    _compile_backwards(bytes.fromhex(sys.argv[1]))
