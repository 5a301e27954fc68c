"""The report in a real browser, from file://."""

import shutil
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from analysis.synthetic import matrix, result, run_of
from mttpy.analysis.report import RunReport
from mttpy.api import Metric, Window
from mttpy.store.history import History
from mttpy_plugins.report.page import Page
from plugins.report.small_site import HOSTILE, site


@pytest.fixture(scope="module")
def browser(require):
    require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a file. Afterwards, the page must have raised no error and loaded nothing but itself."""
    pages, trouble = [], []

    def open_page(path, **options):
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("pageerror", trouble.append)
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or trouble.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []


def written(folder, run):
    path = folder / "report.html"
    path.write_text(Page(RunReport(run, History(folder)), "", "").html(folder))
    return path


def test_from_the_verdict_to_a_log_by_keyboard(mtt, visit):
    ini = site(mtt, "HTMLReport\nheader = <b id='own'>job 7</b>", complaint=HOSTILE)
    mtt.run(ini)
    ran = mtt.run(ini, env={"BAD": "rc"})
    assert (ran.view.folder / "report.html").exists()
    assert (mtt.scratch / "All_phase-summary.html").samefile(mtt.scratch / "report.html")
    page = visit(mtt.scratch / "report.html")
    expect(page.locator("h1")).to_have_text("Failed 3 of 9 tests failed")
    for first_screen in ("#own", "#causes >> text=all 3 tests with tls=rc fail", "#news >> text=3 newly failing"):
        expect(page.locator(first_screen)).to_be_in_viewport()

    page.locator("#causes button").press("Enter")
    expect(page.locator("#list tbody tr")).to_have_count(3)
    page.keyboard.press("Enter")
    expect(page.locator("dialog .log")).to_contain_text("</script><script>window.hacked=1</script>")
    expect(page.locator("dialog")).to_contain_text("bench put rc")
    expect(page.locator("dialog")).to_contain_text(f"mttpy repro -s {mtt.scratch} ")
    expect(page.locator("dialog .strip")).to_have_attribute("aria-label", "pass, fail")
    link = page.locator("dialog a").first.evaluate("link => link.href")
    assert unquote(urlsplit(link).path) in [test.log for test in ran.tests]
    page.keyboard.press("ArrowRight")
    page.reload()
    expect(page.locator("dialog")).to_contain_text("bench get rc")
    page.keyboard.press("Escape")

    page.locator("#filters button").press("Enter")
    page.locator("#theme").press("/")
    page.keyboard.type("put tls=sm")
    expect(page.locator("#list tbody tr")).to_have_count(1)
    assert page.evaluate("window.hacked") is None


def test_the_grid_takes_any_two_axes(tmp_path, visit):
    page = visit(written(tmp_path, run_of(matrix(lambda test: (test["np"], test["tls"]) == (4, "rc") and "boom"))))
    page.select_option("#rows", "np")
    page.select_option("#columns", "tls")
    expect(page.locator("#cells button")).to_have_text(["20 pass"] * 3 + ["20 fail"] + ["20 pass"] * 2)
    page.locator("#cells button").first.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#shown")).to_have_text("20 of 120")
    expect(page.locator("#list .badge").first).to_have_text("fail")


def test_curves_fault_windows_and_the_timeline(tmp_path, visit):
    def night(run_id, slower):
        curve = tuple(Metric("latency", slower * (1 + n), "us", 2**n - 1, "lower") for n in range(12))
        traffic = tuple(Metric("read", 5, "MB/s", time=time) for time in (0, 1, 2, 8, 9, 10))
        tests = [
            result("osu", metrics=(*curve, Metric("odd", float("nan"), "")), started=100, duration=10, hosts={"n1": 2}),
            result(
                "io", metrics=traffic, started=100, duration=10, hosts={"n2": 1}, windows=(Window("down", 102, 108),)
            ),
        ]
        return run_of(tests, run_id, started=100, hosts={"n1": 2, "n2": 2}, sample="pairwise")

    for run_id in "123":
        History(tmp_path).add(night(run_id, 1))
    page = visit(written(tmp_path, night("4", 1.2)))
    expect(page.locator(".caveat")).to_contain_text("sampled (pairwise)")
    expect(page.locator("#performance polyline.old")).to_have_count(3)
    expect(page.locator("#performance .delta.fail")).to_have_text("+20.0% vs 3 earlier")
    expect(page.locator(".chart.wide rect title")).to_have_text("down: 2 s to 8 s")
    expect(page.locator(".chart.wide polyline")).to_have_count(2)
    assert "NaN" not in page.inner_html("#performance")
    page.locator("canvas").click(position={"x": 300, "y": 70})
    expect(page.locator("#use")).to_have_text("tests kept 75% of the slots busy")
    expect(page.locator("#detail-title")).to_have_text("osu")


def test_dark_narrow_empty_and_without_scripts(tmp_path, visit):
    nasty = "<img src=x onerror=alert(1)>" + "x" * 300
    tests = [result(nasty, "fail", id=str(n), reason=nasty, params={nasty: nasty + str(n)}) for n in range(3)]
    path = written(tmp_path, run_of(tests, description=nasty))
    page = visit(path, color_scheme="dark", viewport={"width": 380, "height": 700})
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 248)")
    assert "all 3 tests fail" in visit(path, java_script_enabled=False).inner_text("#causes").lower()
    expect(visit(written(tmp_path, run_of([], state="stopped"))).locator("h1")).to_have_text("Failed no test ran")


def test_a_large_run_shows_a_page_of_rows_and_finds_any(tmp_path, visit):
    axes = {"executable": [f"t{n}" for n in range(1000)], "tls": list("abcdefghij")}
    page = visit(written(tmp_path, run_of(matrix(lambda test: test["tls"] == "a" and "boom", axes=axes))))
    assert page.evaluate("document.querySelectorAll('*').length") < 3000
    page.fill("#search", "t999 tls=j")
    expect(page.locator("#shown")).to_have_text("1 of 10,000")
