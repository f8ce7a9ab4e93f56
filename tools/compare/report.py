"""A comparison as Markdown."""

from collections.abc import Iterator, Mapping, Sequence

from tools import markdown
from tools.compare.contenders import BASELINE, CONTROL, Contender
from tools.compare.results import Figure, Run
from tools.compare.sections import Section, Table
from tools.compare.targets import Target


def report(
    setup: Mapping[str, str],
    sections: Sequence[Section],
    contenders: Sequence[Contender],
    runs: Sequence[Run],
) -> str:
    names = [contender.name for contender in contenders]
    ours = [each.name for each in contenders if each.is_freshmq]
    judged = [name for name in ours if name not in (CONTROL, BASELINE)]
    targets = [target for section in sections for target in section.targets]
    blocks = [
        *_block("Setup", ["", ""], [*setup.items()]),
        *_targets(targets, judged, runs),
        *(
            part
            for each in sections
            for table in each.tables
            for part in _table(table, names, runs)
        ),
    ]
    return "\n\n".join(blocks)


def _targets(targets: Sequence[Target], names: Sequence[str], runs: Sequence[Run]) -> Iterator[str]:
    rows = [
        [target.label, target.wanted(), *verdicts]
        for target in targets
        if any(verdicts := [target.verdict(runs, name) for name in names])
    ]
    return _block("Targets", ["", "target", *names], rows)


def _table(table: Table, names: Sequence[str], runs: Sequence[Run]) -> Iterator[str]:
    rows = []
    for name in names:
        figures = (Figure.of(runs, case.name, name, key) for case, key in table.columns.values())
        if any(cells := [figure.text(spread=table.spread) for figure in figures]):
            rows.append([name, *cells])
    return _block(table.title, ["", *table.columns], rows)


def _block(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield f"### {title}"
        yield markdown.table(header, rows)
