"""A sweep's results as a Markdown table and as a heat map."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .layers import Layer
from .sweep import DEVICES, Results, Row
from .verdicts import RIGHT

PAGE = "measurements.md"


def _is_average(layer: Layer, count_pads: bool) -> bool:
    return layer.plain and layer.op == "AveragePool" and layer.count_pads == count_pads


KINDS: dict[tuple[str, str], Callable[[Layer], bool]] = {
    ("MaxPool", "2-D, 3-D"): lambda layer: layer.plain and layer.op == "MaxPool",
    ("Average,", "pads count"): lambda layer: _is_average(layer, True),
    ("Average,", "data only"): lambda layer: _is_average(layer, False),
    ("1-D", "pools"): lambda layer: (
        len(layer.axes) == 1 and not layer.dilated and not layer.indices
    ),
    ("Dilated", "MaxPool"): lambda layer: layer.dilated,
    ("MaxPool", "Indices"): lambda layer: layer.indices,
}


def _failures(rows: Sequence[Row]) -> tuple[int, int]:
    return (
        sum(row.before.verdict != RIGHT for row in rows),
        sum(row.after.verdict != RIGHT for row in rows),
    )


def _change(rows: Sequence[Row]) -> str:
    return "{} → {} of {}".format(*_failures(rows), len(rows))


def table(results: Sequence[Results]) -> str:
    lines = [
        "| Runtime | Plain layers that fail, before → after | Other layers | Made worse "
        "| Missed by `check` | False alarms |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for one in results:
        cells = [
            f"{one.release.family} {one.release.version}",
            _change([row for row in one.rows if row.layer.plain]),
            _change([row for row in one.rows if not row.layer.plain]),
            str(len(one.worse)),
            str(len(one.missed)),
            f"{one.false_alarm_rate:.1%}",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


LABEL_WIDTH, CELL_WIDTH, CELL_HEIGHT, HEADING_HEIGHT, GAP = 130, 64, 22, 66, 20
PANEL_WIDTH = CELL_WIDTH * len(KINDS)


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}"{style}>{words}</text>'


def _cell(x: int, y: int, failed: int, total: int) -> str:
    """Blue for no failure, and from pale to dark orange as the share of failures grows."""
    share = failed / total if total else 0
    if total == 0:
        fill, words = "#eeeeee", "n/a"
    elif failed == 0:
        fill, words = "#d9ecf7", "0"
    else:
        ends = zip((253, 224, 190), (166, 54, 3), strict=True)
        fill = "#" + "".join(f"{round(pale + (dark - pale) * share):02x}" for pale, dark in ends)
        words = f"{share:.0%}" if share >= 0.005 else "&lt;1%"
    box = (
        f'<rect x="{x}" y="{y}" width="{CELL_WIDTH - 2}" height="{CELL_HEIGHT - 2}" fill="{fill}"/>'
    )
    return box + _text(x + CELL_WIDTH / 2 - 1, y + 14, words, ' fill="#fff"' * (share > 0.55))


@dataclass(frozen=True)
class Section:
    """Lines of the heat map that were found in one way: for each runtime, its rows."""

    title: str
    lines: Mapping[str, Sequence[Row]]


def _section(title: str, results: Iterable[Results]) -> Section:
    return Section(title, {one.release.name.replace("@", " "): one.rows for one in results})


def _left(stage: int) -> int:
    return LABEL_WIDTH + stage * (PANEL_WIDTH + GAP)


def _headings() -> Iterator[str]:
    for stage, title in enumerate(["Layers that fail as exported", "After poolfix fix"]):
        yield _text(_left(stage) + PANEL_WIDTH / 2, 22, title, ' font-size="14" font-weight="bold"')
        for column, heading in enumerate(KINDS):
            x = _left(stage) + (column + 0.5) * CELL_WIDTH
            yield from (_text(x, 45 + 13 * i, words) for i, words in enumerate(heading))


def _line(y: int, name: str, rows: Sequence[Row]) -> Iterator[str]:
    yield _text(LABEL_WIDTH - 8, y + 14, name, ' text-anchor="end"')
    for column, belongs in enumerate(KINDS.values()):
        kind = [row for row in rows if belongs(row.layer)]
        for stage, failed in enumerate(_failures(kind)):
            yield _cell(_left(stage) + column * CELL_WIDTH, y, failed, len(kind))


def heat_map(results: Sequence[Results], inferred: Mapping[str, Sequence[Row]] = {}) -> str:
    default = [one for one in results if one.release.by_default]
    devices = [one for one in results if one.release.family in DEVICES]
    # Where a runtime had both kinds of layer, the wider kind is shown.
    others = [one for one in results if not one.release.by_default]
    others = [one for one in others if one.release.family not in DEVICES]
    others.sort(key=lambda one: not one.is_static)
    sections = [
        _section("Default targets: measured on a CPU", default),
        _section("With --target NAME: measured on a CPU", others),
        _section(
            "With --target NAME: measured on a simulator or a CPU, not on the device. "
            "A layer left to the CPU fails.",
            devices,
        ),
        Section("With --target NAME: inferred from source and documents, not measured", inferred),
    ]
    parts, y = list(_headings()), HEADING_HEIGHT
    for section in filter(lambda section: section.lines, sections):
        style = ' text-anchor="start" font-weight="bold"'
        parts.append(_text(LABEL_WIDTH, y + 15, section.title, style))
        for name, rows in section.lines.items():
            y += CELL_HEIGHT
            parts += _line(y, name, rows)
        y += CELL_HEIGHT
    width, height = _left(2) - GAP + 10, y + 10
    opening = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11" '
        'text-anchor="middle" fill="#1b1b1b">',
        "<title>Share of random pooling layers that each runtime gets wrong or refuses</title>",
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
    ]
    return "\n".join([*opening, *parts, "</svg>\n"])


def static_table(results: Sequence[Results]) -> str:
    lines = [
        "| Toolchain | Layers | Right as exported | Right after `fix` | Made worse "
        "| Missed by `check` | False alarms |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for one in results:
        right = [len(one.rows) - failed for failed in _failures(one.rows)]
        counts = map(str, [len(one.rows), *right, len(one.worse), len(one.missed)])
        name = f"{one.release.family} {one.release.version}"
        lines.append(f"| {' | '.join([name, *counts])} | {one.false_alarm_rate:.1%} |")
    return "\n".join(lines) + "\n"


def tables(results: Sequence[Results]) -> dict[str, str]:
    """By the name of the comments that mark each one's place on the page."""
    static = [one for one in results if one.is_static]
    general = [one for one in results if not one.is_static]
    found = {"sweep": table(general)} if general else {}
    return found | ({"static sweep": static_table(static)} if static else {})


def write_docs(
    results: Sequence[Results], inferred: Mapping[str, Sequence[Row]], folder: Path
) -> None:
    page = folder / PAGE
    for name, figures in tables(results).items():
        marked = re.compile(rf"(<!-- {name}: begin -->\n).*?(<!-- {name}: end -->)", re.DOTALL)
        text, found = marked.subn(rf"\g<1>{figures}\g<2>", page.read_text())
        if found != 1:
            raise ValueError(f"{page} has no marked place for the {name}")
        page.write_text(text)
    (folder / "runtimes.svg").write_text(heat_map(results, inferred))
