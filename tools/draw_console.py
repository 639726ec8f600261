"""Draws docs/images/console.png: the demo's worklist, and below it the study that waits."""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "console.png"
WIDTH, MARGIN, RULE = 1360, 14, 4
_INVITATION = re.compile(r"console at (\S+)\nLog in as (\S+), with the password (\S+)\n")


def draw() -> None:
    command = [sys.executable, "-m", "radscore.cli", "demo"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            said = ""
            for line in demo.stdout or ():
                if invitation := _INVITATION.search(said := said + line):
                    break
            else:
                sys.exit("The demo ended before it served the console.")
            above, below = _screenshots(*invitation.groups())
        finally:
            demo.terminate()
    both = Image.new("RGB", (WIDTH, above.height + RULE + below.height), "slategray")
    both.paste(above)
    both.paste(below, (0, above.height + RULE))
    both.save(PICTURE, optimize=True)


def _screenshots(address: str, name: str, password: str) -> tuple[Image.Image, Image.Image]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 1000}, color_scheme="dark")
        page.goto(address)
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Log in").click()
        waiting = page.get_by_role("row").filter(has_text="Clinical values are missing")
        waiting.wait_for()
        worklist = _part(page, "body", "#lines")
        with page.expect_navigation():
            waiting.get_by_role("link").click()
        return worklist, _part(page, "main", "#actions .card")


def _part(page: Page, first: str, last: str) -> Image.Image:
    """From the top of one element to the bottom of another."""
    top, bottom = (
        page.locator(it).evaluate("it => it.getBoundingClientRect()") for it in (first, last)
    )
    whole = Image.open(io.BytesIO(page.screenshot()))
    return whole.crop((0, top["top"], WIDTH, bottom["bottom"] + MARGIN))


if __name__ == "__main__":
    draw()
