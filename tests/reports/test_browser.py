"""Pages in a real browser, as wide as a desk's screen and as narrow as a phone's."""

import json
import os
import shutil
import subprocess
from html import escape

import pytest

from tests.reports.conftest import COMMANDS
from tests.reports.reading import Page

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
if hasattr(os, "geteuid") and os.geteuid() == 0:
    FLAGS.append("--no-sandbox")
MEASURE = """<script>
const frames = () => [...document.querySelectorAll("iframe")];
onload = () => document.body.textContent = JSON.stringify(frames().map(frame => {
  const page = frame.contentDocument, root = page.documentElement, badge = page.getElementById("verdict");
  return {
    overflow: root.scrollWidth - root.clientWidth,
    verdict: badge.innerText,
    verdictBottom: badge.getBoundingClientRect().bottom,
    styled: getComputedStyle(badge).color == "rgb(255, 255, 255)",
    images: [...page.images].filter(image => image.naturalWidth > 0 && image.width > 250).length,
    bold: page.querySelectorAll("b").length,
  };
}));
</script>"""


@pytest.mark.slow
@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
def test_each_page_fits_and_shows_its_verdict_and_plots(ran, tmp_path):
    shown = [(ran(name).page, width) for name in COMMANDS for width in (1280, 360)]
    frames = (
        f'<iframe width={width} height=600 srcdoc="{escape(page.source)}"></iframe>' for page, width in shown
    )
    host = tmp_path / "frames.html"
    host.write_text(f'<!doctype html><meta charset="utf-8">{MEASURE}{"".join(frames)}', encoding="utf-8")
    command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", host.as_uri()]
    dump = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout

    for (page, width), seen in zip(shown, json.loads(Page(dump).text), strict=True):
        assert page.text.upper().startswith(seen.pop("verdict") + " ")
        assert 0 < seen.pop("verdictBottom") < 100
        expected = {"overflow": 0, "styled": True, "images": len(page.images), "bold": 0}
        assert seen == expected, (page.text[:40], width)
