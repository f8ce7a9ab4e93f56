"""Builds this workspace's Rust programs."""

import json
import subprocess
from pathlib import Path

from tools.cache import TOOLS


def build(manifest_folder: Path = TOOLS.parent, *, release: bool = False) -> Path:
    """Build the package in `manifest_folder` and return its executable."""
    command = ["cargo", "build", "--message-format=json-render-diagnostics"]
    printed = subprocess.check_output(command + ["--release"] * release, cwd=manifest_folder)
    artifacts = map(json.loads, printed.splitlines())
    (executable,) = filter(None, (artifact.get("executable") for artifact in artifacts))
    return Path(executable)
