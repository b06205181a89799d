"""A sweep's Ray dashboard, used as a person would."""

import re
from pathlib import Path

from playwright.sync_api import TimeoutError as BrowserTimeoutError


class Dashboard:
    def __init__(self, page, announcement):
        """`announcement` is the sweep's line with the address and the token's file."""
        self.page = page
        self.address, token = re.fullmatch(
            r"Ray dashboard: (\S+) \(its token is in (.+)\)", announcement
        ).groups()
        page.goto(f"{self.address}/#/jobs")
        page.get_by_label("Authentication Token").last.fill(Path(token).read_text().strip())
        page.get_by_role("button", name="Submit").click()
        page.get_by_role("link", name="01000000").click()
        self.job = page.url

    def row(self, section, *texts):
        """The row with these texts in a table of the job's page, which is loaded until there is one."""
        for tries_left in reversed(range(12)):
            self.page.goto(self.job)
            self.page.reload()
            self.page.get_by_text(section).click()
            if section == "Task Table":
                self.page.get_by_label("Page Size").fill("1000")
            row = self.page.get_by_role("row")
            for text in texts:
                row = row.filter(has_text=text)
            try:
                row.first.wait_for(timeout=5000)
                return row.first
            except BrowserTimeoutError:
                if not tries_left:
                    raise

    def ask(self, path):
        return self.page.request.get(f"{self.address}/api/{path}").json()

    def log_of(self, row, last):
        """One click away."""
        row.get_by_role("link").first.click()
        self.page.get_by_text(last).first.wait_for()
        return self.page.inner_text("body")
