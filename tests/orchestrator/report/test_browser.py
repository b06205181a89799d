"""The report in Chromium, which may load the one file and nothing else."""

import pytest

from tests.browser import chromium
from tests.orchestrator.report.run_folders import CHINESE, FORMULA, HOSTILE, SCRIPT, SYMBOLS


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
