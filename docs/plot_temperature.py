"""Draws docs/temperature.svg: `python docs/plot_temperature.py`."""

from pathlib import Path

import tcva

ANSWERS = {
    "4 fully, 1 mostly": (["fully"] * 4 + ["mostly"], "#0072b2"),
    "4 fully, 1 partial": (["fully"] * 4 + ["partial"], "#009e73"),
    "4 fully, 1 minor": (["fully"] * 4 + ["minor"], "#b87800"),
    "4 fully, 1 none": (["fully"] * 4 + ["none"], "#d55e00"),
    "2 fully, 3 none": (["fully"] * 2 + ["none"] * 3, "#a8508a"),
}
LEFT, RIGHT, TOP, BOTTOM = 60, 560, 20, 320


def x(temperature: float) -> float:
    return round(LEFT + (temperature - 0.1) / 0.9 * (RIGHT - LEFT), 1)


def y(score: float) -> float:
    return round(BOTTOM - score * (BOTTOM - TOP), 1)


def text(left: float, top: float, words: object, anchor: str = "middle", colour: str = "#333") -> str:
    return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def draw() -> str:
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 370" font-family="sans-serif" font-size="13">',
        '<rect width="720" height="370" fill="#fff"/>',
        text((LEFT + RIGHT) / 2, BOTTOM + 42, "Temperature"),
        f'<g transform="rotate(-90)">{text(-(TOP + BOTTOM) / 2, 18, "Score")}</g>',
    ]
    for step in range(6):
        parts.append(f'<path d="M{LEFT} {y(step / 5)}H{RIGHT}" stroke="#ddd"/>')
        parts.append(text(LEFT - 8, y(step / 5) + 4, step / 5, "end"))
    parts += [text(x(step / 10), BOTTOM + 20, step / 10) for step in range(1, 11)]
    for place, (name, (verdicts, colour)) in enumerate(ANSWERS.items()):
        points = " ".join(f"{x(step / 100)},{y(tcva.score(verdicts, step / 100))}" for step in range(10, 101))
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>')
        parts.append(text(RIGHT + 10, max(y(tcva.score(verdicts, 1.0)), TOP + 17 * place) + 4, name, "start", colour))
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    Path(__file__).with_name("temperature.svg").write_text(draw())
