"""One server process on loopback: its start, its log and its end."""

import re
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

HOST = "127.0.0.1"


class ServerError(Exception):
    """A server did not do what was awaited. The text ends with its log."""


@dataclass(frozen=True)
class Launch:
    """How to run a server."""

    command: Sequence[str]
    scheme: str
    port: int
    #: A regular expression for the log line that says the port accepts. If `port` is 0, its first
    #: group is the port.
    ready: str
    #: Written, by name, into the empty folder in which the server runs.
    files: Mapping[str, str] = field(default_factory=dict)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def pinned(command: Sequence[str], cpus: Collection[int]) -> list[str]:
    """Return `command` confined to `cpus`, or unchanged if there are none."""
    return ["taskset", "-c", ",".join(map(str, cpus)), *command] if cpus else [*command]


class Server:
    """A server that is ready once constructed, and stopped on leaving a `with` block."""

    def __init__(self, launch: Launch, cpus: Collection[int] = ()) -> None:
        self.log: list[str] = []
        self._log_changed = threading.Condition()
        self._log_ended = False
        self._folder = tempfile.TemporaryDirectory(prefix="freshmq-tools-")
        self._write(launch.files)
        started = time.monotonic()
        self.process = subprocess.Popen(
            pinned(launch.command, cpus),
            cwd=self._folder.name,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._log_reader.start()
        try:
            ready = self.wait_for_log(launch.ready, timeout=120)
        except BaseException:
            self.stop()
            raise
        self.ready_seconds = time.monotonic() - started
        self.ready_line = ready.string
        self.port = launch.port or int(ready[1])
        self.url = f"{launch.scheme}://{HOST}:{self.port}"

    def wait_for_log(self, pattern: str, timeout: float = 30) -> re.Match[str]:
        """Return the first match of `pattern` in a line of the log, past or to come."""

        def find() -> re.Match[str] | None:
            return next(filter(None, (re.search(pattern, line) for line in self.log)), None)

        with self._log_changed:
            self._log_changed.wait_for(lambda: find() or self._log_ended, timeout)
            if found := find():
                return found
            raise ServerError(f"no line matches {pattern!r} in:\n{''.join(self.log[-50:])}")

    def reload(self, files: Mapping[str, str]) -> None:
        """Write these files anew, and send SIGHUP."""
        self._write(files)
        self.process.send_signal(signal.SIGHUP)

    def _write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            Path(self._folder.name, name).write_text(text)

    def stop(self) -> int:
        """Send SIGTERM, kill if that is not obeyed, and return the exit status."""
        self.process.terminate()
        self.process.send_signal(signal.SIGCONT)  # A suspended process handles no SIGTERM.
        try:
            self.process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            self.process.kill()
        self._log_reader.join()
        self._folder.cleanup()
        return self.process.wait()

    def _read_log(self) -> None:
        assert self.process.stdout
        with self.process.stdout as output:
            for line in output:
                with self._log_changed:
                    self.log.append(line)
                    self._log_changed.notify_all()
        with self._log_changed:
            self._log_ended = True
            self._log_changed.notify_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
