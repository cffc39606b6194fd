"""Draws the rows' ratios as bars, with a mark at each goal."""

import math
from html import escape
from typing import Any

LABELS, PLOT, LINE, TOP = 170, 480, 24, 34  # In pixels.


def text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(rows: list[dict[str, Any]]) -> str:
    most = math.ceil(max(max(row["ratio"], row["goal"]) for row in rows) + 0.3)
    width, height = LABELS + PLOT + 20, TOP + LINE * len(rows) + 26

    def place(ratio: float) -> float:
        return LABELS + PLOT * ratio / most

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" '
        'font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LABELS, 18, "The fastest peer's time over frit's. A mark is the row's goal.", "start"),
    ]
    for ratio in range(0, most + 1, 1 + most // 10):
        parts.append(f'<path d="M{place(ratio):.0f} {TOP - 4}V{height - 22}" stroke="#ccc"/>')
        parts.append(text(place(ratio), height - 8, str(ratio), "middle"))
    for number, row in enumerate(rows):
        y, ratio, goal = TOP + LINE * number, row["ratio"], row["goal"]
        parts += [
            text(LABELS - 8, y + 13, row["name"], "end"),
            f'<rect x="{LABELS}" y="{y}" width="{place(ratio) - LABELS:.0f}" height="17" fill="#5b9bd5"/>',
            f'<path d="M{place(goal):.0f} {y - 1}v19" stroke="black" stroke-width="2"/>',
            text(place(max(ratio, goal)) + 6, y + 13, f"{ratio:.2f}", "start"),
        ]
    return "\n".join([*parts, "</svg>\n"])
