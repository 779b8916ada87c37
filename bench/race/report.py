#!/usr/bin/env python3
"""Turn the files of `race.py --out` into Markdown tables and a chart.

report.py race.tsv --chart bench/results/speed.svg
"""

import argparse
import math
from collections.abc import Iterable
from pathlib import Path

from cases import CASES, CORE
from standings import REFERENCE_SEED, Standing, read_reference, read_results, standings, summary

WIDTH, LABEL_WIDTH, VALUE_WIDTH, ROW_HEIGHT, TOP = 640, 150, 64, 18, 34
INK, BAR = "#6e7781", "#d9662b"  # legible on light and dark pages


def figure(value: float, digits: int) -> str:
    return f"{value:,.{digits}f}" if math.isfinite(value) else ""


def markdown(header: dict[str, str], rows: Iterable[list[str]]) -> str:
    """`header` gives each column's alignment."""
    lines = [list(header), list(header.values()), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def training_table(table: list[Standing]) -> str:
    header = {"Case": "---", "Shape": "---", "ms a round": "--:", "Speed": "--:", "Fastest peer": "---"}
    rows = (
        [f"`{row.ours.case}`", f"`{row.ours.shape}`", figure(row.ours.ms_per_round, 3), figure(row.speed, 1), row.peer]
        + [figure(row.loss, 3)]
        for row in table
    )
    return markdown(header | {"Loss": "--:"}, rows)


def ingest_table(table: list[Standing]) -> str:
    rows = (
        [f"`{name}`", f"{CASES[name].rows:,} × {CASES[name].features:,}", figure(1e3 * row.ours.ingest_s, 1)]
        + [figure(row.ingest, 1)]
        for name, row in {row.ours.case: row for row in table}.items()
    )
    return markdown({"Case": "---", "Size": "---", "Ingest, ms": "--:", "Times the fastest peer": "--:"}, rows)


def chart(table: list[Standing]) -> str:
    """A bar for each cell, on a linear scale from zero. One far beyond the rest is cut short, and says so."""
    rows = [row for row in table if math.isfinite(row.speed)]
    speeds = sorted(row.speed for row in rows)
    most = max(min(speeds[-1], 3 * speeds[len(speeds) // 2]), 1)
    scale, bottom = (WIDTH - LABEL_WIDTH - VALUE_WIDTH) / most, TOP + ROW_HEIGHT * len(rows)
    title = f"Training speed over the fastest GPU peer, on one {rows[0].ours.card}"
    marks = [f'<title>{title}</title><text x="{LABEL_WIDTH}" y="18" font-size="14" font-weight="bold">{title}</text>']
    for place, row in enumerate(rows):
        y, length = TOP + ROW_HEIGHT * place, scale * min(row.speed, most)
        marks += [
            f'<text x="{LABEL_WIDTH - 8}" y="{y + 11}" text-anchor="end">{row.ours.case}, {row.ours.shape}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{y}" width="{length:.1f}" height="{ROW_HEIGHT - 4}" fill="{BAR}"/>',
            f'<text x="{LABEL_WIDTH + length + 4:.1f}" y="{y + 11}">{row.speed:.1f}×{" →" * (row.speed > most)}</text>',
        ]
    peer = LABEL_WIDTH + scale
    marks += [
        f'<path d="M{peer:.1f} {TOP - 4}V{bottom + 2}" stroke="{INK}" stroke-dasharray="3 2"/>',
        f'<text x="{peer:.1f}" y="{bottom + 15}" text-anchor="middle">the peer</text>',
    ]
    size = f'width="{WIDTH}" height="{bottom + 22}" viewBox="0 0 {WIDTH} {bottom + 22}"'
    style = f'font-family="sans-serif" font-size="12" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *marks, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+", help="of one seed and card; our last result of a fit counts")
    parser.add_argument("--chart", type=Path, help="write an SVG here")
    args = parser.parse_args()
    same_data = all(f", seed {REFERENCE_SEED}\n" in path.read_text() for path in args.files)
    table = standings([result for path in args.files for result in read_results(path)], read_reference(), same_data)
    groups = ([row for row in table if (row.ours.case in CORE) == core] for core in (True, False))
    for group in filter(None, groups):
        print(training_table(group), *summary(group), sep="\n\n", end="\n\n")
    print(ingest_table(table))
    if args.chart:
        args.chart.write_text(chart(table), encoding="utf-8")


if __name__ == "__main__":
    main()
