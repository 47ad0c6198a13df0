"""A bar chart of the headline ratios, drawn from the JSON of a run.

It has no background, and its colours are mid-tones that can be read on white and on near-black.
"""

import math
from html import escape
from typing import Any

INK, MET, MISSED = "#768390", "#2f9e6e", "#d9730d"
WIDTH, PLOT_LEFT, PLOT_WIDTH, TOP, ROW_HEIGHT = 820, 370, 390, 52, 26


def chart(results: dict[str, Any]) -> str:
    rows = [row for row in results["rows"] if row["ratio"] and row["bar"] and row["unit"] in ("bytes", "s")]
    ratios = [ratio for row in rows for ratio in (row["ratio"], row["bar"])]
    # The scale is logarithmic, so that twice as good and half as good are equally long.
    lowest = math.floor(math.log2(min([*ratios, 1])))
    highest = math.ceil(math.log2(max([*ratios, 2])))

    def x(ratio: float) -> float:
        return round(PLOT_LEFT + PLOT_WIDTH * (math.log2(ratio) - lowest) / (highest - lowest), 1)

    bottom = TOP + ROW_HEIGHT * len(rows)
    title = "How many times better than the best baseline artour is"
    shapes = [f"<title>{title}</title>", _text(0, 18, title, 'font-size="16" font-weight="600"')]
    shapes.append(_text(0, 37, "A tick marks the figure to beat."))
    for ratio in (2.0**power for power in range(lowest, highest + 1)):
        opacity = 1 if ratio == 1 else 0.3
        shapes.append(f'<path d="M{x(ratio)} {TOP}V{bottom}" stroke="{INK}" opacity="{opacity}"/>')
        shapes.append(_text(x(ratio), bottom + 16, f"{ratio:g}×", 'text-anchor="middle"'))
    for index, row in enumerate(rows):
        y = TOP + ROW_HEIGHT * index + ROW_HEIGHT // 2
        colour = {True: MET, False: MISSED, None: INK}[row["bar_met"]]
        label_x = max(x(row["ratio"]), x(row["bar"]), x(1)) + 7
        shapes += [
            _text(PLOT_LEFT - 12, y + 4, f"{row['title']} ({row['link']})", 'text-anchor="end"'),
            f'<path d="M{x(1)} {y}H{x(row["ratio"])}" stroke="{colour}" stroke-width="14"/>',
            f'<path d="M{x(row["bar"])} {y - 11}v22" stroke="{INK}" stroke-width="2"/>',
            _text(label_x, y + 4, f"{row['ratio']:.2f}×", 'font-weight="600"'),
        ]
    frame = f'viewBox="0 0 {WIDTH} {bottom + 24}" font-family="sans-serif" font-size="13" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {frame}>', *shapes, "</svg>\n"])


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(text)}</text>'
