"""One writer at a time."""

import fcntl
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from flowkb.kb.errors import StoreError
from flowkb.kb.files import cause_of, shown
from flowkb.kb.staged_files import PRIVATE_FOLDERS
from flowkb.kb.store.location import DRAFT, is_store
from flowkb.kb.store.manifest import MANIFEST

LOCK = "flowkb.lock"


@contextmanager
def locked(store: Path, wait: float, progress: Callable[[str], None]) -> Iterator[None]:
    """Be the store's one writer. The system drops the lock if the process dies.

    If the folder was made for this and nothing is published in it, it is removed again.
    """
    existed = store.exists()
    try:
        with _acquire(store, wait, progress) as lock:
            lock.truncate(0)
            # A writer that has to wait tells its user for whom.
            command = " ".join([Path(sys.argv[0]).name, *sys.argv[1:4]])
            lock.write(f"process {os.getpid()} ({command})")
            lock.flush()
            try:
                yield
            finally:
                if not existed and not is_store(store):
                    with suppress(OSError):
                        (store / LOCK).unlink()
                        store.rmdir()
    except OSError as error:
        cause = f"the store cannot be written: {cause_of(error)}. The store is unchanged."
        raise StoreError(cause, shown(store)) from error


def _acquire(store: Path, wait: float, progress: Callable[[str], None]) -> IO[str]:
    """The store's lock file, open and locked, after waiting at most `wait` seconds."""
    deadline = time.monotonic() + wait
    announced = False
    while True:
        store.mkdir(parents=True, exist_ok=True)
        if _has_foreign_files(store) and not is_store(store):
            cause = "this folder holds other files, so it cannot become a store. Name a new one, such as"
            raise StoreError(f"{cause} {shown(store / '.kb')}.", shown(store))
        lock = (store / LOCK).open("a+", encoding="utf-8", errors="replace")
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The writer before us may have removed the file between our opening and locking it.
            if os.fstat(lock.fileno()).st_nlink:
                return lock
        with lock:
            lock.seek(0)
            holder = lock.read() or "another process"
        if time.monotonic() >= deadline:
            cause = f"{holder} is still changing the store after {wait:g} s. Try again, or give a longer --wait."
            raise StoreError(cause, shown(store))
        if not announced:
            progress(f"Waiting for {holder}, which is changing the store")
            announced = True
        time.sleep(0.05)


def _has_foreign_files(folder: Path) -> bool:
    """Whether the folder holds more than a store's first writer puts there before it publishes."""
    for path in folder.iterdir():
        is_own = path.name.startswith((LOCK, DRAFT, f".{MANIFEST}")) or path.match(PRIVATE_FOLDERS)
        if not is_own:
            return True
    return False
