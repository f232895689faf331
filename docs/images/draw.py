"""Makes the pictures in this folder. `make pictures` runs it."""

import shutil
import subprocess
import threading
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rich.console import Console
from rich.text import Text

from cpsim.build.toolchain import BROWSER
from cpsim.lab import site
from tests.lab.page import Lab
from tests.support import CPSIM, REPOSITORY, eventually
from tests.top.browser import firefox, set_width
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
        ImageFont.truetype(BROWSER.ensure() / f"fonts/{name}.ttf", FONT_SIZE)
        for name in ("SourceCodePro-Regular", "SourceCodePro-Bold")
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


def lab():
    with site.server(site.ensure_site(), 0) as server, firefox() as browser:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = Lab(browser, f"http://{site.LOOPBACK}:{server.server_port}/", None)
        page.reset()
        set_width(browser, 1280, 684)
        page.run_until(60)
        eventually(lambda: "60" in page.texts(".history text"))
        browser.save_screenshot(FOLDER / "lab.png")
        server.shutdown()


def chart():
    out, cases = REPOSITORY / "results/pictures", FOLDER / "throughput.toml"
    cpsim("sweep", "configs/ibm-apache.toml", "--engine=model", "--cases", cases, "--out", out)
    cpsim("report", out)
    shutil.copy(out / "chart-1-tx_per_s.svg", FOLDER / "throughput.svg")


if __name__ == "__main__":
    lab()
    dashboard()
    chart()
