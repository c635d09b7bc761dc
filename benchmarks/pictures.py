"""How long a model's SVG and page take, how large the page is, and how soon it answers a click."""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

# From the click until the frame after it has been drawn.
CLICK = """target => new Promise(done => {
  const start = performance.now();
  target.dispatchEvent(new MouseEvent('click', {bubbles: true, detail: 1}));
  requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
})"""
CLICKS = 5


def seconds_to_draw(nom: str, model: str, output: Path) -> float:
    start = time.perf_counter()
    subprocess.run([nom, "dot", model, "-o", output], check=True, capture_output=True)
    return time.perf_counter() - start


def slowest_click(page: Page) -> float:
    """Opens some frames, one after the other, and selects a box after each."""
    times = []
    for _ in range(CLICKS):
        closed = page.locator("[aria-label^='open ']")
        if closed.count() > 0:
            times.append(closed.nth(closed.count() // 2).evaluate(CLICK))
        times.append(page.locator(".leaf").last.evaluate(CLICK))
    return float(max(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--nom", default="build/cli/nom")
    options = parser.parse_args()
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        svg, html = Path(folder, "model.svg"), Path(folder, "model.html")
        for model in options.models:
            for_svg, for_page = (seconds_to_draw(options.nom, model, out) for out in (svg, html))
            page.goto(html.as_uri())
            print(
                f"{Path(model).name}: SVG {for_svg:.2f} s, page {for_page:.2f} s,"
                f" {html.stat().st_size / 1e6:.2f} MB, slowest click {slowest_click(page):.0f} ms"
            )


if __name__ == "__main__":
    main()
