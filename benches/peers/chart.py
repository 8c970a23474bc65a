#!/usr/bin/env python3
"""Draws the README's chart from the first table of docs/performance.md, where the figures stand."""

from __future__ import annotations

import argparse
import re
import sys
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
CHART = DOCS / "images" / "speed.svg"
ROW = re.compile(
    r"^\| `\w+`: (?P<work>[^|]+) \| (?P<own>[\d.]+) s \| (?P<peer>\w+), (?P<other>[\d.]+) s \| (?P<ratio>[\d.]+) \|",
    re.MULTILINE,
)
WIDTH, BARS_START, LONGEST_BAR, RATIO_END = 860, 340, 330, 848
TOP, ROW_HEIGHT, BAR_HEIGHT = 40, 40, 14
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.ground { fill: #fff } .own { fill: #0969da } .peer { fill: #afb8c1 }
.time { font-size: 12px } .strong { font-weight: 600 } .right { text-anchor: end }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .ground { fill: #0d1117 } .own { fill: #4493f8 } .peer { fill: #57606a }
}
"""


def text(x: float, y: float, content: str, classes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{classes}">{escape(content)}</text>'


def bars(row: re.Match[str], top: int) -> list[str]:
    """Each workload has a scale of its own."""
    longest, middle = max(float(row["own"]), float(row["other"])), top + BAR_HEIGHT + 5
    shapes = [
        text(BARS_START - 12, middle, row["work"], "right"),
        text(RATIO_END, middle, row["ratio"], "right strong"),
    ]
    for place, (kind, who, seconds) in enumerate([("own", "Deltaic", row["own"]), ("peer", row["peer"], row["other"])]):
        y, length = top + place * (BAR_HEIGHT + 1), LONGEST_BAR * float(seconds) / longest
        shapes.append(f'<rect x="{BARS_START}" y="{y}" width="{length:.1f}" height="{BAR_HEIGHT}" class="{kind}"/>')
        shapes.append(text(BARS_START + length + 6, y + BAR_HEIGHT - 3, f"{who} {seconds} s", "time"))
    return shapes


def chart(page: str) -> str:
    rows = list(ROW.finditer(page))
    height = TOP + len(rows) * ROW_HEIGHT
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {height}">',
        f'<style>{STYLE}</style><rect width="100%" height="100%" class="ground"/>',
        text(BARS_START, 24, "Time on two cores, beside the fastest peer", "strong"),
        text(RATIO_END, 24, "Times as fast", "right strong"),
        *(shape for place, row in enumerate(rows) for shape in bars(row, TOP + place * ROW_HEIGHT)),
        "</svg>\n",
    ])  # fmt: skip


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and exit 1 if the chart is out of date")
    is_check, drawn = parser.parse_args().check, chart((DOCS / "performance.md").read_text(encoding="utf-8"))
    if not is_check:
        CHART.write_text(drawn, encoding="utf-8")
    elif CHART.read_text(encoding="utf-8") != drawn:
        sys.exit(f"{CHART} is out of date: run {sys.argv[0]}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
