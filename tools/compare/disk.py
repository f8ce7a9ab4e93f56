"""What the disk does with no broker in the way."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ZEROED_BYTES = 16 << 20
#: About a 100-byte message and its record's header.
RECORD_BYTES = 160
WRITE_BYTES = 1_000_000


def file_system(folder: Path) -> str:
    command = ["findmnt", "--noheadings", "--output", "FSTYPE", "--target", str(folder)]
    return subprocess.check_output(command, text=True).split()[-1]


@contextmanager
def _scratch_file(folder: Path, cpu: int) -> Iterator[int]:
    """Move to the broker's CPU meanwhile, since a disk's interrupts favour one."""
    before, path = os.sched_getaffinity(0), folder / "bare"
    os.sched_setaffinity(0, [cpu])
    try:
        with path.open("xb", buffering=0) as file:
            yield file.fileno()
    finally:
        path.unlink(missing_ok=True)
        os.sched_setaffinity(0, before)


def syncs_per_second(folder: Path, cpu: int, seconds: float) -> float:
    """Write records one after another into a file of synced zeros, and sync each."""
    record = os.urandom(RECORD_BYTES)
    with _scratch_file(folder, cpu) as file:
        # A page at a time: after larger writes the kernel may write back more than a page per sync.
        page = bytes(os.sysconf("SC_PAGE_SIZE"))
        for _ in range(ZEROED_BYTES // len(page)):
            os.write(file, page)
        os.fsync(file)
        syncs, started = 0, time.monotonic()
        while (elapsed := time.monotonic() - started) < seconds:
            os.pwrite(file, record, syncs * RECORD_BYTES % (ZEROED_BYTES - RECORD_BYTES))
            os.fdatasync(file)
            syncs += 1
    return syncs / elapsed


def sequential_mb_per_second(folder: Path, cpu: int, total_bytes: int, sync_bytes: int) -> float:
    """Append `total_bytes` to a new file, with a sync after every `sync_bytes`."""
    block = os.urandom(WRITE_BYTES)
    with _scratch_file(folder, cpu) as file:
        written, started = 0, time.monotonic()
        while written < total_bytes:
            written += sum(os.write(file, block) for _ in range(sync_bytes // WRITE_BYTES))
            os.fdatasync(file)
        return written / 1e6 / (time.monotonic() - started)


def forget_cached(folder: Path) -> None:
    """Drop a folder's files from the page cache, so that they are next read from the disk."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fdatasync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
