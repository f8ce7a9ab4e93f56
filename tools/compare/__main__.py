"""Measure freshmq beside ActiveMQ, Artemis, RabbitMQ and NATS, and print the tables of PERF.md."""

import argparse
import json
import os
import platform
import re
import shlex
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from tools import cargo
from tools.cache import TOOLS
from tools.compare import disk, usage
from tools.compare.cases import SUBSCRIBER_COUNTS, Case, Timing
from tools.compare.contenders import BASELINE, NAMES, Contender, Workload, line_up, takes_part
from tools.compare.report import report
from tools.compare.results import Run, Status
from tools.compare.sections import sections
from tools.compare.track import Track


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m tools.compare",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    parts = [*sections([])]
    add("--sections", nargs="+", choices=parts, default=parts, help="what to measure")
    add("--brokers", nargs="+", choices=NAMES, default=NAMES, help="whom to measure")
    add("--variant", action="append", default=[], metavar="NAME=ARGS", help="one more freshmq")
    add("--subscribers", nargs="+", type=int, default=SUBSCRIBER_COUNTS, help="for fan-out")
    add("--repeats", type=int, default=3, help="runs of each case")
    add("--duration", type=float, default=2, help="measured seconds in a run")
    add("--warmup", type=float, default=0.5, help="unmeasured seconds before them")
    add("--jvm-warmup", type=float, default=32, help="seconds of load before a JVM's first run")
    add("--load-args", type=shlex.split, default=[], help="for both load generators")
    add("--keyed-config", type=Path, default=TOOLS / "compare/keyed.toml", help="for stalled runs")
    cpus = sorted(os.sched_getaffinity(0))[:2]
    add("--cpus", nargs=2, type=int, default=cpus, metavar=("BROKER", "LOAD"), help="to pin to")
    add("--freshmq", type=Path, help="a binary to use, instead of building for release")
    add("--baseline", type=Path, help="another binary, to measure on topics beside that one")
    add(
        "--data", type=Path, default=TOOLS.parent / "target", help="a folder on the disk to measure"
    )
    add("--json", type=Path, default=TOOLS.parent / "target/compare.json", help="for every run")
    args = parser.parse_args()
    if len(set(args.cpus)) < 2:
        parser.error("the broker and the load each need a CPU")
    variants = [variant.partition("=") for variant in args.variant]
    if any(not equals or name in [*NAMES, BASELINE] for name, equals, _ in variants):
        parser.error("a variant is a new name and arguments, such as 'spin=--spin 50us'")
    args.variants = {name: shlex.split(arguments) for name, _, arguments in variants}
    return args


def schedule(
    cases: Sequence[Case], contenders: Sequence[Contender], repeats: int
) -> Iterator[tuple[Case, Contender]]:
    """Interleave, so that the machine's drift hits all alike. Each round starts one later."""
    for repeat in range(repeats):
        for case in cases:
            admitted = [*filter(case.admits, contenders)]
            if admitted and (case.repeated or repeat == 0):
                first = repeat % len(admitted)
                yield from ((case, each) for each in [*admitted[first:], *admitted[:first]])


def describe(args: argparse.Namespace, runs: Sequence[Run]) -> dict[str, str]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    reports = [run.outcome.raw for run in runs if isinstance(run.outcome.raw, dict)]
    modes = {
        f"{'queues' if 'consumers' in each else 'topics'} {each['settle']}" for each in reports
    }
    return {
        "command": f"`{shlex.join(['python3', '-m', 'tools.compare', *sys.argv[1:]])}`",
        "machine": f"{os.cpu_count()} CPUs ({models[0] if models else platform.machine()}), "
        f"Linux {platform.release()}",
        "pinning": "broker on CPU {}, load on CPU {}".format(*args.cpus),
        "figures": f"median (least to most) of {args.repeats} runs of {args.duration:g} s",
        "settle mode": ", ".join(sorted(modes)),
    }


def main() -> None:
    args = parse_arguments()
    # Unwinding resumes and stops the suspended brokers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    binary = args.freshmq or cargo.build(release=True)
    keyed_config = args.keyed_config.read_text()
    chosen = [sections(args.subscribers)[name] for name in args.sections]
    cases = [case for section in chosen for case in section.cases]
    args.data.mkdir(parents=True, exist_ok=True)
    uses_disk = any(case.workload is Workload.DURABLE for case in cases)
    if uses_disk and disk.file_system(args.data) in ("tmpfs", "ramfs"):
        sys.exit(f"{args.data} is in memory; name a folder on a disk with --data")
    # A peer that no chosen section needs is not installed.
    names = [
        name
        for name in [*args.brokers, *[BASELINE] * bool(args.baseline)]
        if any(takes_part(name, case.workload) for case in cases)
    ]
    contenders = line_up(names, args.variants, binary, args.baseline, keyed_config, args.load_args)
    if not contenders:
        sys.exit("none of those brokers takes part in those sections")
    versions = {contender.name: contender.broker.version() for contender in contenders}
    turns = [*schedule(cases, contenders, args.repeats)]

    broker_cpu, load_cpu = args.cpus
    spare_cpu = min(os.sched_getaffinity(0) - {*args.cpus}, default=None)
    os.sched_setaffinity(0, [load_cpu])  # The load generators inherit this.
    runs: list[Run] = []
    started, stolen = time.monotonic(), usage.stolen_seconds()
    with Track(broker_cpu, spare_cpu, args.jvm_warmup, args.data) as track:
        for case, contender in turns:
            outcome = case.measure(track, contender, Timing(args.duration, args.warmup))
            runs.append(Run(case.name, contender.name, outcome))
            detail = "" if outcome.status is Status.OK else f": {outcome.raw}"
            progress = f"{len(runs)}/{len(turns)} {case.name}, {contender.name}"
            print(f"{progress}: {outcome.status}{detail}", file=sys.stderr)

    setup = describe(args, runs)
    if uses_disk:
        setup["file system"] = disk.file_system(args.data)
    stolen = (usage.stolen_seconds() - stolen) / (time.monotonic() - started)
    setup["taken by the hypervisor"] = f"{100 * stolen:.0f}% of one CPU"
    for name, line in track.ready_lines.items():
        setup[name] = " ".join([versions[name], *re.findall(r"\b(?:io|shards|spin)=\S+", line)])
    args.json.parent.mkdir(parents=True, exist_ok=True)
    args.json.write_text(json.dumps({"setup": setup, "runs": [*map(asdict, runs)]}, indent=1))
    print(report(setup, chosen, contenders, runs))


if __name__ == "__main__":
    main()
