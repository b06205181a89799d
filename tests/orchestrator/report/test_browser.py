"""The report in Chromium, which may load the one file and nothing else."""

import csv

import pytest

from tests.browser import chromium
from tests.orchestrator.report.run_folders import CHINESE, FORMULA, HOSTILE, SCRIPT, SYMBOLS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.mark.parametrize("width", [1280, 360])
@pytest.mark.parametrize(
    ("run", "selector", "names"),
    [
        ("binary_run", "#table-results td:first-child", [SCRIPT, SYMBOLS, FORMULA, CHINESE]),
        ("class_run", "#what-the-concepts-mean .class b", [*HOSTILE, "plain"]),
    ],
)
def test_the_report_opens_cleanly(browser, request, run, selector, names, width):
    address, problems = (request.getfixturevalue(run) / "report.html").as_uri(), []

    def only_the_file(route):
        if route.request.url == address:
            return route.continue_()
        problems.append(route.request.url)
        return route.abort()

    with browser.new_context(viewport={"width": width, "height": 800}, offline=True) as context:
        context.route("**/*", only_the_file)
        page = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("article img").count() >= 6
        assert page.locator("script").count() == 0
        assert page.locator(selector).all_inner_texts() == names
    assert problems == []


def test_the_report_opens_with_the_results_and_no_column_is_clipped_at_1300_pixels(browser, class_run):
    with (class_run / "tables/results.csv").open() as file:
        headings = [heading for heading in next(csv.reader(file))[1:] if not heading.endswith(" std")]
    with browser.new_context(viewport={"width": 1300, "height": 800}, offline=True) as context:
        page = context.new_page()
        page.goto((class_run / "report.html").as_uri())
        first = page.locator("section").first
        assert first.get_attribute("id") == "results" and first.locator("#figure-accuracy").is_visible()
        tables = first.locator("> .scroll")
        assert tables.locator("th:not(:first-child)").count() == len(headings) > 15
        assert tables.evaluate_all("boxes => boxes.every(box => box.scrollWidth <= box.clientWidth)")
