"""The report in headless Chromium."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import read_csv
from playwright.sync_api import expect, sync_playwright

import lightning_hdr
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.images import read_image
from lightning_hdr.imaging.procedural import procedural_scene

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
            scores.get_by_text("PSNR-mu (dB)", exact=True).click()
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
        page.keyboard.down("Control")
        for _ in range(4):
            page.mouse.wheel(0, -100)
        page.keyboard.up("Control")
        page.mouse.down()
        page.mouse.move(10, 10)
        page.mouse.up()
        assert float(page.locator("#zoom").input_value()) == pytest.approx(1.2)
        assert abs(pane(page, 5) - pane(page, 3)).mean() < 0.2 * abs(pane(page, 5) - before).mean()
        page.locator("#errors").check()
        assert pane(page, 5).mean() < 0.7 * pane(page, 4).mean()
        assert not trouble


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Nine scenes, of which six are in the viewer, and methods whose dots nearly coincide."""
    folder = tmp_path_factory.mktemp("report")
    for seed in range(9):
        write_image(folder / f"hdr/test/{seed}.exr", procedural_scene(seed, 48, 64))
    methods = dict.fromkeys(("first", "second", "third"), "middle") | {"triangle": "triangle"}
    data = {"root": folder / "hdr"}
    return lightning_hdr.compare(methods, config="compare/brackets", data=data, pictures=6, out=folder / "out")


@pytest.fixture
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


def opened(browser, report, **options):
    page = browser.new_page(offline=True, **options)
    page.goto(report.report.as_uri())
    expect(page.locator("#panes canvas")).to_have_count(8)
    return page


def zoom(page):
    return float(page.locator("#zoom").input_value())


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    path = Path(download.value.suggested_filename)
    download.value.save_as(path)
    return path


def test_scenes_panels_downloads_and_the_address(browser, report):
    page, rows = opened(browser, report), read_csv(report.folder / "scenes.csv")
    totals = {
        row["scene"]: sum(float(each["psnr_mu"]) for each in rows if each["scene"] == row["scene"]) for row in rows
    }
    hardest = sorted(totals, key=totals.get)[:3]
    expect(page.locator("#scenes tbody tr")).to_have_count(9)
    assert set(hardest) <= set(page.locator("#scenes .link").all_inner_texts())
    page.locator("#scene-score").select_option(label="PSNR-L (dB)")
    page.locator("#scenes th").last.click()
    listed = list(map(float, page.locator("#scenes td:last-child").all_inner_texts()))
    assert listed == sorted(round(float(row["psnr_l"]), 2) for row in rows if row["method"] == "triangle")

    first = page.locator("#scene").input_value()
    other = next(scene for scene in hardest if scene != first)
    page.locator("#scenes").get_by_text(other).click()
    score = next(float(row["psnr_l"]) for row in rows if (row["method"], row["scene"]) == ("triangle", other))
    expect(page.locator("figcaption").last).to_contain_text(f"PSNR-L (dB): {score:.2f}")
    page.get_by_label("Hide Frame 1").click()
    page.get_by_label("Move triangle left").click()
    page.locator("#zoom").fill("2")
    page.wait_for_url("**zoom=2*")
    names = ["Frame 2", "Frame 3", "Target", "first", "second", "triangle", "third"]
    for leave in (lambda: None, page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        leave()
        expect(page.locator("figcaption b")).to_have_text(names)
        assert (page.locator("#scene").input_value(), zoom(page)) == (other, 2)
        assert page.locator("#score").input_value() == "PSNR-L (dB)"
        assert "PSNR-L (dB)" in page.locator("#plot text").all_text_contents()
        assert pane(page, 2).std() > 0

    sheet, target = read_image(downloaded(page, page.locator("#save"))), page.locator("#panes canvas").nth(2)
    width, height = target.evaluate("canvas => [canvas.width, canvas.height]")
    left = 6 + 2 * (width + 6)
    assert np.array_equal(sheet[6 : 6 + height, left : left + width, 1].ravel(), pane(page, 2))
    table = read_csv(downloaded(page, page.get_by_text("CSV").first))
    assert float(table[3]["PSNR-L (dB)"]) == pytest.approx(report.scores["triangle"]["psnr_l"], rel=1e-6)
    assert r"PSNR-$\mu$" in downloaded(page, page.get_by_text("LaTeX").first).read_text()
    page.go_back()
    expect(page.locator("#scene")).to_have_value(first)


def test_the_wheel_scrolls_and_keys_and_trackpads_move_gently(browser, report):
    page = opened(browser, report)
    canvas = page.locator("#panes canvas").first
    canvas.hover()
    before = page.evaluate("scrollY")
    page.mouse.wheel(0, 50)
    page.wait_for_function(f"() => scrollY > {before}")
    assert zoom(page) == 0
    for _ in range(20):
        canvas.dispatch_event("wheel", {"deltaY": -2, "ctrlKey": True})
    assert zoom(page) == pytest.approx(0.4)
    canvas.press("+")
    canvas.press("0")
    for key in ("+", "+", "ArrowRight"):
        canvas.press(key)
    page.wait_for_url("**zoom=1&x=0.55&y=0.5")


def test_on_a_phone(browser, report):
    page = opened(browser, report, viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
    page.locator(".scroll").first.evaluate("box => { box.scrollLeft = 500 }")
    assert page.locator("td").first.bounding_box()["x"] >= 0
    labels = [label.bounding_box() for label in page.locator("#plot .label").all()]
    assert min(box["height"] for box in labels) >= 12
    dots = page.locator("#plot circle").evaluate_all(
        "all => all.map(dot => [dot.cx, dot.cy].map(v => v.baseVal.value))"
    )
    lines = page.locator(".leader").evaluate_all("all => all.map(line => [line.x1, line.y1].map(v => v.baseVal.value))")
    assert dots == lines
    for index, one in enumerate(labels):
        for other in labels[:index]:
            beside = one["x"] >= other["x"] + other["width"] or other["x"] >= one["x"] + one["width"]
            assert beside or abs(one["y"] - other["y"]) >= 14

    canvas = page.locator("#panes canvas").first
    canvas.scroll_into_view_if_needed()
    assert canvas.evaluate("canvas => getComputedStyle(canvas).touchAction") == "pan-x pan-y"
    box, touch = canvas.bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for kind, reach in (("touchStart", 30), ("touchMove", 60), ("touchMove", 120)):
        points = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert zoom(page) == pytest.approx(2, abs=0.1)
