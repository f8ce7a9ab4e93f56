"""Replay a feed in a program that embeds freshmq, with a Qpid JMS subscriber attached."""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from tools import cargo, markdown
from tools.cache import TOOLS
from tools.interop.client import PATIENCE_MS, Client, Consumer, Message, start_agent
from tools.interop.feed import OFFSET, Feed
from tools.interop.scenario import SLOW_READS_PER_SECOND, SMALL_PREFETCH, TOPIC
from tools.interop.score import Score, score
from tools.server import Launch, Server, ServerError

CHECKOUT = TOOLS.parent
HEADER = ["subscriber", "received", "in order", "last row right", "steps back"]

#: With the checkout's folder and profile, dependencies that it has built are not built again.
CARGO_CONFIG = """\
build.target-dir = {target}
profile.dev.debug = "line-tables-only"
"""


def build_outside() -> Path:
    """Build `embedder` in a folder of its own, where only freshmq's public API is in reach."""
    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    target = json.loads(subprocess.check_output(command, cwd=CHECKOUT))["target_directory"]
    with tempfile.TemporaryDirectory(prefix="freshmq-embedder-") as folder:
        shutil.copytree(Path(__file__).with_name("embedder"), folder, dirs_exist_ok=True)
        shutil.copy(CHECKOUT / "Cargo.lock", folder)
        manifest = Path(folder, "Cargo.toml")
        manifest.write_text(manifest.read_text().replace('"../../.."', _toml(CHECKOUT)))
        config = Path(folder, ".cargo", "config.toml")
        config.parent.mkdir()
        config.write_text(CARGO_CONFIG.format(target=_toml(target)))
        return cargo.build(Path(folder))


def replay(embedder: Path, jms_agent: Server, feed: Feed) -> dict[str, Score]:
    """Return the score of each subscriber."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "feed.csv")
        feed.write(path)
        program = Server(Launch([str(embedder), str(path)], "amqp", 0, r"ready on [\d.]+:(\d+)"))
    with program, Client(jms_agent, program.port) as client:
        consumer = client.subscribe(TOPIC, prefetch=SMALL_PREFETCH)
        client.send("CONTROL", Message("start"))
        remote = _read(consumer, feed)
        # At worst, the slow one has every instrument pending when the feed ends.
        timeout = PATIENCE_MS / 1000 + 2 * len(feed.last_rows()) / SLOW_READS_PER_SECOND
        received = {
            f"embedded, {name}": json.loads(
                program.wait_for_log(f"^{name} received (.*)", timeout)[1]
            )
            for name in ("fast", "slow")
        }
        received["Qpid JMS"] = remote
    return {name: score(feed, numbers) for name, numbers in received.items()}


def _read(consumer: Consumer, feed: Feed) -> list[int]:
    """Return the numbers of the rows that arrive before the end marker."""
    numbers: list[int] = []
    # However long the feed is quiet, it is over by then.
    polls_left = int(feed.rows[-1][OFFSET]) // (1000 * PATIENCE_MS) + 1
    while polls_left:
        message = consumer.poll(PATIENCE_MS)
        if message is None:
            polls_left -= 1
            continue
        number = int(message.properties["row_number"].removeprefix("long:"))
        if number == 0:
            return numbers
        row = feed.rows[number - 1]
        intact = all(message.properties.get(column) == f"string:{row[column]}" for column in row)
        if not intact or message.body != ",".join(row.values()):
            raise ValueError(f"row {number} is {row}, but arrived as {message}")
        numbers.append(number)
    raise TimeoutError(f"Qpid JMS got {len(numbers)} rows but no end marker")


def _toml(path: Path | str) -> str:
    return json.dumps(str(path), ensure_ascii=False)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m tools.interop.embedded", description=__doc__)
    parser.add_argument(
        "csv", type=Path, nargs="?", help="with offset_us and TICKER (default: a generated feed)"
    )
    path = parser.parse_args().csv
    try:
        feed = Feed.read(path) if path else Feed.generate(seed=1)
        with start_agent("jms") as agent:
            scores = replay(build_outside(), agent, feed)
    except (OSError, ValueError, ServerError) as error:
        raise SystemExit(f"error: {error}") from None

    instruments = len(feed.last_rows())
    rows = [
        [
            name,
            f"{got.received:,} of {len(feed.rows):,}",
            "yes" if got.in_order else "no",
            f"{got.last_right} of {instruments}",
            got.steps_backwards,
        ]
        for name, got in scores.items()
    ]
    print(markdown.table(HEADER, rows))
    if any(got.last_right < instruments or got.steps_backwards for got in scores.values()):
        raise SystemExit("error: a subscriber lacks a newest row, or stepped back")


if __name__ == "__main__":
    main()
