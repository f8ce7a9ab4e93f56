"""Debian packages that are unpacked and not installed: that needs no root and adds no service."""

import subprocess
import sys
from pathlib import Path

from tools.cache import cached


def unpacked(package: str) -> Path:
    """Return the folder that stands for `/`."""

    def unpack(folder: Path) -> None:
        download = ["apt-get", "-qq", "download", package]
        subprocess.run(download, cwd=folder, check=True, stdout=sys.stderr)
        (archive,) = folder.glob("*.deb")
        subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)

    return cached(package, [], unpack)
