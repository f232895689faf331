"""Makes the pictures in this folder. `make pictures` runs it."""

import shutil
import subprocess
from pathlib import Path

from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont
from rich.console import Console
from rich.text import Text

from tests.support import CPSIM, REPOSITORY
from tests.top.terminal import top

FOLDER = Path(__file__).parent
SYSTEM = "pictures"
CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, BORDER = 9, 18, 15, 8
PAPER, INK = (16, 16, 16), (230, 230, 230)


def cpsim(*arguments):
    subprocess.run([*CPSIM, *map(str, arguments)], check=True, cwd=REPOSITORY)


def photograph(terminal, path):
    """Paints the cells that the terminal holds."""
    lines = Text.from_ansi(terminal.screen(styled=True).removesuffix("\n")).split(allow_blank=True)
    size = max(map(len, lines)) * CELL_WIDTH + 2 * BORDER, len(lines) * CELL_HEIGHT + 2 * BORDER
    image = Image.new("RGB", size, PAPER)
    pen, console = ImageDraw.Draw(image), Console()
    fonts = [
        ImageFont.truetype(font_manager.findfont(f"DejaVu Sans Mono:weight={weight}"), FONT_SIZE)
        for weight in ("normal", "bold")
    ]
    for row, line in enumerate(lines):
        for column, character in enumerate(line.plain):
            style = line.get_style_at_offset(console, column)
            ink, paper = (
                tuple(colour.get_truecolor()) if colour and not colour.is_default else plain
                for colour, plain in ((style.color, INK), (style.bgcolor, PAPER))
            )
            ink, paper = (paper, ink) if style.reverse else (ink, paper)
            left, up = BORDER + column * CELL_WIDTH, BORDER + row * CELL_HEIGHT
            right, down = left + CELL_WIDTH - 1, up + CELL_HEIGHT - 1
            pen.rectangle((left, up, right, down), paper)
            pen.text((left, up), character, ink, fonts[bool(style.bold)])
            if style.underline:
                pen.line((left, down, right, down), ink)
    image.save(path, optimize=True)


def dashboard():
    settings = "--mode=both", "--set=vmrm.floor=160M"
    cpsim("up", "configs/demo.toml", "--engine=model", *settings, "--system", SYSTEM)
    try:
        with top(SYSTEM) as terminal:
            terminal.wait_for("guests on")
            terminal.press("l", ">", ">", ">", ">", ">")
            terminal.wait_for(r"guests on +[2-9]\d\d s")
            terminal.press("<", "<", "<", "<", "<")
            terminal.wait_for(r"speed x1$[\s\S]*q quit")
            photograph(terminal, FOLDER / "dashboard.png")
    finally:
        cpsim("down", "--system", SYSTEM)


def chart():
    out, cases = REPOSITORY / "results/pictures", FOLDER / "throughput.toml"
    cpsim("sweep", "configs/ibm-apache.toml", "--engine=model", "--cases", cases, "--out", out)
    cpsim("report", out)
    shutil.copy(out / "chart-1-tx_per_s.svg", FOLDER / "throughput.svg")


if __name__ == "__main__":
    dashboard()
    chart()
