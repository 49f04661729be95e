"""A sweep's results as a Markdown table and as a heat map."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from .layers import Layer
from .sweep import Results, Row
from .verdicts import RIGHT

MARKED = re.compile(r"(<!-- sweep: begin -->\n).*?(<!-- sweep: end -->)", re.DOTALL)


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


def heat_map(results: Sequence[Results]) -> str:
    width = LABEL_WIDTH + 2 * PANEL_WIDTH + GAP + 10
    height = HEADING_HEIGHT + CELL_HEIGHT * len(results) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11" '
        'text-anchor="middle" fill="#1b1b1b">',
        "<title>Share of random pooling layers that each runtime gets wrong or refuses</title>",
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
    ]
    tops = [HEADING_HEIGHT + CELL_HEIGHT * line for line in range(len(results))]
    for one, y in zip(results, tops, strict=True):
        name = one.release.name.replace("@", " ")
        parts.append(_text(LABEL_WIDTH - 8, y + 14, name, ' text-anchor="end"'))
    for stage, title in enumerate(["Layers that fail as exported", "After poolfix fix"]):
        left = LABEL_WIDTH + stage * (PANEL_WIDTH + GAP)
        parts.append(_text(left + PANEL_WIDTH / 2, 22, title, ' font-size="14" font-weight="bold"'))
        for column, (heading, belongs) in enumerate(KINDS.items()):
            x = left + column * CELL_WIDTH
            parts += [_text(x + CELL_WIDTH / 2, 45 + 13 * i, heading[i]) for i in range(2)]
            for one, y in zip(results, tops, strict=True):
                rows = [row for row in one.rows if belongs(row.layer)]
                parts.append(_cell(x, y, _failures(rows)[stage], len(rows)))
    return "\n".join([*parts, "</svg>\n"])


def write_docs(results: Sequence[Results], folder: Path) -> None:
    page = folder / "runtimes.md"
    text, found = MARKED.subn(lambda match: match[1] + table(results) + match[2], page.read_text())
    if found != 1:
        raise ValueError(f"{page} has no marked place for the table")
    page.write_text(text)
    (folder / "runtimes.svg").write_text(heat_map([r for r in results if r.release.by_default]))
