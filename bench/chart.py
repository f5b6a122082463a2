"""Draw the README's chart from the table under "Loading" in docs/performance.md.

python chart.py
"""

from __future__ import annotations

from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
COLOURS = ["#9aa5b1", "#7b8794", "#52606d", "#e8590c"]
LEFT, WIDTH, BAR, GAP, TOP = 80, 520, 13, 14, 52


def main() -> None:
    section = (DOCS / "performance.md").read_text().split("## Loading\n")[1]
    table = next(block for block in section.split("\n\n") if block.startswith("|"))
    heading, _, *rows = ([cell.strip() for cell in line.split("|")[1:6]] for line in table.splitlines())
    times = {row[0]: [float(cell.removesuffix(" s")) for cell in row[1:]] for row in rows}
    scale, height = WIDTH / max(map(max, times.values())), TOP + len(times) * (4 * BAR + GAP)

    def text(x: float, y: float, words: str, more: str = "") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}"{more}>{words}</text>'

    def bar(x: float, y: float, width: float, colour: str) -> str:
        return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 2}" fill="{colour}"/>'

    parts = [text(LEFT, 18, "Seconds to load a CSV file on two cores; shorter is better", ' font-weight="bold"')]
    for at, (engine, colour) in enumerate(zip(heading[1:], COLOURS, strict=True)):
        parts += [bar(LEFT + 135 * at, 29, BAR - 2, colour), text(LEFT + 135 * at + 16, 39, engine)]
    for group, (name, seconds) in enumerate(times.items()):
        top = TOP + group * (4 * BAR + GAP)
        parts.append(text(LEFT - 8, top + 2 * BAR + 3, name, ' text-anchor="end"'))
        for at, (own, colour) in enumerate(zip(seconds, COLOURS, strict=True)):
            y = top + at * BAR
            parts += [bar(LEFT, y, own * scale, colour), text(LEFT + own * scale + 4, y + 10, f"{own:.2f}")]
    size = f'width="{LEFT + WIDTH + 50}" height="{height}"'
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    (DOCS / "loading.svg").write_text("\n".join([frame, f'<rect {size} fill="white"/>', *parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
