"""How numerical kernels are compiled: once for each state of their code, and by one process at a time."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import is_jitted
from platformdirs import user_cache_path

from hyperspec.fingerprint import fingerprint
from hyperspec.storage.folders import private_folder
from hyperspec.storage.signing import signed_name

Function = TypeVar("Function", bound=Callable[..., Any])

_UNUSED_SECONDS = 30 * 86_400


def kernel(function: Function) -> Function:
    """Compile with strict floating-point order."""
    return _compiled(function)


def vector_kernel(function: Function) -> Function:
    """Compile so that sums may be reordered into SIMD lanes. NaN and infinity keep their meaning."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz"})


def _compiled(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if not is_jitted(dispatcher):
        return function
    compile_alone = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        with global_compiler_lock, _turn():
            if not dispatcher.signatures and (folder := _folder_for(function.__module__)):
                _keep_in(folder, dispatcher)
            try:
                return compile_alone(signature)
            except OSError:  # It was compiled but could not be saved, as on a full disk.
                return compile_alone(signature)

    dispatcher.compile = compile_in_turn
    return cast(Function, dispatcher)


@cache
def _root() -> Path | None:
    """Numba keeps kernels as pickles, so nobody else may be able to write here."""
    chosen = numba.config.CACHE_DIR
    return private_folder((Path(chosen).absolute() if chosen else user_cache_path("hyperspec")) / "kernels")


def _folder_for(module: str) -> Path | None:
    """Numba watches a kernel's own file only, so the folder is named after all that the file uses."""
    root, found = _root(), fingerprint(module)
    if root is None or found.is_edited or module == "__main__":
        return None
    folder = root / f"hyperspec-{signed_name(f'kernels of {found.code} {found.data}')}"
    with suppress(OSError):
        if not folder.exists():
            for other in root.glob("hyperspec-" + "[0-9a-f]" * 32):
                if other.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                    shutil.rmtree(other, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        folder.touch()
        return folder
    return None


def _keep_in(folder: Path, dispatcher: Any) -> None:
    before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        with suppress(RuntimeError):  # Numba found nowhere to write.
            dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = before


_lock_in = cache(lambda root: FileLock(root / "compiler.lock"))


@contextmanager
def _turn() -> Iterator[None]:
    """The second worker finds the kernel on disk. Without the lock, they merely repeat each other's work."""
    lock = (root := _root()) and _lock_in(root)
    with suppress(OSError, NotImplementedError):
        if lock:
            lock.acquire(poll_interval=0.005)
    try:
        yield
    finally:
        if lock:
            lock.release()
