"""A race's speeds over the faster peer as an SVG bar chart, with their quartiles and goals."""

import argparse
import json
import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from . import BenchError
from .report import GOAL_PAIR, Speedup

# In pixels.
WIDTH, LEFT, RIGHT, TOP, BOTTOM = 760, 140, 60, 64, 30
BAR, GAP, KEY_WIDTH = 13, 9, 110
TICKS = 8  # at most
COLOURS = ["#2f6fb0", "#8fbce6", "#3d8f66", "#a3d4b8"]
INK, FAINT, GOAL = "#222222", "#dddddd", "#d1491f"


@dataclass(frozen=True)
class Bar:
    workload: str
    threads: int
    goal: float
    speed: Speedup


def read_bars(path: Path) -> list[Bar]:
    try:
        bars = [
            Bar(race["workload"], race["threads"], race["goal"], Speedup(**found))
            for race in json.loads(path.read_bytes())["races"]
            for found in race["speedups"]
            if (found.pop("engine"), found.pop("over")) == GOAL_PAIR
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise BenchError(f"{path} is not what race --json writes ({error!r})") from None
    if not bars:
        raise BenchError(f"{path} holds no race of ingot against both peers")
    return bars


def draw(bars: list[Bar]) -> str:
    workloads = list(dict.fromkeys(bar.workload for bar in bars))
    threads = sorted({bar.threads for bar in bars})
    pitch = len(threads) * BAR + GAP
    floor = TOP + len(workloads) * pitch
    most = max(max(bar.speed.upper_quartile, bar.goal) for bar in bars)
    scale = (WIDTH - LEFT - RIGHT) / most

    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", width=str(WIDTH), height=str(floor + BOTTOM))
    svg.set("style", "font: 12px sans-serif")
    _add(svg, "rect", width="100%", height="100%", fill="white")
    _add_heading(svg, threads)
    _add_axis(svg, most, scale, floor)
    for place, workload in enumerate(workloads):
        _add(svg, "text", workload, x=LEFT - 8, y=TOP + (place + 0.5) * pitch, text_anchor="end")
    for bar in bars:
        place = threads.index(bar.threads)
        top = TOP + workloads.index(bar.workload) * pitch + place * BAR
        _add_bar(svg, bar, top, scale, COLOURS[place % len(COLOURS)])
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"


def _add(parent: Element, tag: str, text: str | None = None, **attributes: float | str) -> None:
    element = ElementTree.SubElement(parent, tag)
    element.text = text
    for name, value in attributes.items():
        element.set(name.replace("_", "-"), value if isinstance(value, str) else f"{round(value, 1):g}")


def _add_goal(svg: Element, x: float, top: float) -> None:
    _add(svg, "line", x1=x, x2=x, y1=top, y2=top + BAR, stroke=GOAL, stroke_width=3)


def _add_heading(svg: Element, threads: list[int]) -> None:
    title = "Ingot's speed over the faster of ONNX Runtime and OpenVINO (median and quartiles)"
    _add(svg, "text", title, x=WIDTH / 2, y=20, font_weight="bold", text_anchor="middle")
    for place, count in enumerate(threads):
        left = LEFT + place * KEY_WIDTH
        _add(svg, "rect", x=left, y=32, width=BAR, height=BAR, fill=COLOURS[place % len(COLOURS)])
        _add(svg, "text", f"{count} thread{'s' * (count > 1)}", x=left + 20, y=43)
    left = LEFT + len(threads) * KEY_WIDTH
    _add_goal(svg, left + BAR / 2, 32)
    _add(svg, "text", "goal", x=left + 20, y=43)


def _add_axis(svg: Element, most: float, scale: float, floor: int) -> None:
    step = 2.0 ** math.ceil(math.log2(most / TICKS))
    for tick in sorted({1.0, *(step * index for index in range(int(most / step) + 1))}):
        x = LEFT + tick * scale
        _add(svg, "line", x1=x, x2=x, y1=TOP - GAP, y2=floor, stroke=INK if tick == 1 else FAINT)
        _add(svg, "text", f"{tick:g}x", x=x, y=floor + 16, text_anchor="middle")


def _add_bar(svg: Element, bar: Bar, top: float, scale: float, colour: str) -> None:
    low, high = (LEFT + speed * scale for speed in (bar.speed.lower_quartile, bar.speed.upper_quartile))
    goal = LEFT + bar.goal * scale
    _add(svg, "rect", x=LEFT, y=top, width=bar.speed.median * scale, height=BAR, fill=colour)
    _add_goal(svg, goal, top)
    _add(svg, "line", x1=low, x2=high, y1=top + BAR / 2, y2=top + BAR / 2, stroke=INK)
    _add(svg, "text", f"{bar.speed.median:.2f}x", x=max(high, goal) + 6, y=top + BAR - 2)


def run(options: argparse.Namespace) -> bool:
    options.output.write_text(draw(read_bars(options.results)), encoding="utf-8")
    return True


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    parser.add_argument("results", type=Path, help="what race --json wrote")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
