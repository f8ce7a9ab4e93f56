"""The folder, shared between checkouts, that holds what the tools fetch and build."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

TOOLS = Path(__file__).resolve().parent


def cached(name: str, inputs: Iterable[Path], fill: Callable[[Path], object]) -> Path:
    """Return a folder that `fill` has filled, calling it once for each content of `inputs`."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "freshmq-tools"
    root.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(inputs)))
    folder = root / f"{name}-{digest.hexdigest()[:12]}"
    complete = folder / ".complete"
    with (root / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            complete.touch()
    return folder
