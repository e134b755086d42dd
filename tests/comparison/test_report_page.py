"""The report in headless Chromium."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
NAME = "</script><img src=x onerror='alert(1)'>"
LABEL = "<b>&amp;{{7*7}}</script>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def pane(page, index):
    script = "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data.filter((_, i) => i % 4 == 1)]"
    return np.array(page.locator("canvas").nth(index).evaluate(script), float)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")
def test_the_page_sorts_plots_zooms_and_keeps_names_as_text(cli, hdr_root):
    shutil.copytree(hdr_root / "test", "hdr")
    Path("hdr/<").mkdir()
    Path("hdr/yew.exr").rename(f"hdr/{NAME}.exr")
    Path("empty").mkdir()
    methods = ["triangle", "flow", f"{LABEL}=middle", "empty"]
    cli("compare", "--config=compare/brackets", "--data.root=hdr", "--out=out", "--methods", *methods, status=1)
    with sync_playwright() as playwright:
        page, trouble = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page(offline=True), []
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: request.url.startswith(("data:", "file:")) or trouble.append(request))
        page.goto(Path("out/report.html").resolve().as_uri())
        expect(page.locator("canvas")).to_have_count(3 + 1 + 3)

        scores = page.locator("table").first
        orders = []
        for _ in range(2):
            scores.get_by_text("PSNR-mu (dB)").click()
            orders.append(scores.locator("td:first-child").all_inner_texts())
        assert orders[1][0] == "flow"
        assert orders[0] == [*orders[1][2::-1], "empty"]
        assert LABEL in orders[0]
        assert "failed (3 of 3)" in scores.inner_text()
        assert f"{NAME}.exr" in page.locator("#scene option").all_inner_texts()

        heights = [float(mark.get_attribute("cy")) for mark in page.locator("#plot circle").all()]
        assert (len(heights), np.argmin(heights)) == (3, 1)
        assert LABEL in page.locator("#plot text").all_text_contents()

        target = pane(page, 3)
        page.locator("#exposure").fill("-2")
        unclipped = (target > 60) & (target < 250)
        assert np.median(pane(page, 3)[unclipped] / target[unclipped]) == pytest.approx(0.25 ** (1 / 2.2), abs=0.01)
        before = pane(page, 5)
        page.locator("canvas").nth(3).hover(position={"x": 40, "y": 40})
        for _ in range(4):
            page.mouse.wheel(0, -100)
        page.mouse.down()
        page.mouse.move(10, 10)
        page.mouse.up()
        assert float(page.locator("#zoom").input_value()) == pytest.approx(1.2)
        assert abs(pane(page, 5) - pane(page, 3)).mean() < 0.2 * abs(pane(page, 5) - before).mean()
        page.locator("#errors").check()
        assert pane(page, 5).mean() < 0.7 * pane(page, 4).mean()
        assert not trouble
