"""A centre's portal, to tell stories about without a browser.

portal = Portal(centre)
page = portal.visitor("leader", "ann").open("/jobs?project=astro")
assert page.table("Jobs")[0]["User"] == "ann"
"""

import csv
import io
from urllib.parse import urlsplit

from bs4 import BeautifulSoup

from gridtally.people.sign_in.gate import create_portal
from gridtally.people.sign_in.service import register_portal

ADMIN_TOKEN = "admin-secret"


def text_of(element):
    return " ".join(element.get_text(" ").split())


class Shown:
    """A page as its reader sees it."""

    def __init__(self, response):
        self.response = response
        self.html = BeautifulSoup(response.text, "html.parser")
        self.text = text_of(self.html.main)

    def table(self, label):
        """The rows of a table, or of a chart's figures, by column."""
        region = self.html.find(role="region", attrs={"aria-label": label})
        assert region, f"no table {label} in: {self.text}"
        columns = [text_of(element) for element in region.select("th")]
        return [dict(zip(columns, map(text_of, row("td")), strict=True)) for row in region.select("tbody tr")]

    def tile(self, label):
        [value] = [
            element.find_next("dd") for element in self.html.select(".tiles dt") if text_of(element) == label
        ]
        return text_of(value)

    def link(self, text):
        """None where there is none."""
        return next(
            (element["href"] for element in self.html.main("a") if text_of(element).strip("←→ ") == text),
            None,
        )


class Visitor:
    def __init__(self, app):
        self.client = app.test_client()

    def open(self, url, status=200, **how):
        response = self.client.get(url, **how)
        assert response.status_code == status, f"{url}: {response.text[-1500:]}"
        return Shown(response)

    def every_row(self, url, label):
        """The rows of a table on all its pages."""
        rows = []
        while url:
            page = self.open(url)
            rows += page.table(label) if page.html.find(role="region", attrs={"aria-label": label}) else []
            onward = page.html.select_one(f'nav[aria-label="More {label}"] a[rel=next]')
            url = onward and onward["href"]
        return rows

    def csv(self, url):
        response = self.client.get(url)
        assert response.mimetype == "text/csv", response.text[-1500:]
        return list(csv.DictReader(io.StringIO(response.data.decode("utf-8-sig"))))

    def follow(self, link):
        parts = urlsplit(link)
        return self.client.get(f"{parts.path}?{parts.query}")


class Portal:
    def __init__(self, centre, url="http://localhost:7480"):
        self.centre, self.url = centre, url
        self.app = create_portal(centre.service, ADMIN_TOKEN, "127.0.0.1:7480", url)
        self.app.testing = True
        register_portal(centre.books, url)

    def token(self, role, login=None):
        return self.centre.run(
            "token", "create", "--role", role, *(["--login", login] if login else [])
        ).stdout.strip()

    def link(self, token=None):
        """From `gridtally login`: with a token over gRPC, else as the centre's operator."""
        if token:
            self.centre.serve()
        return self.centre.run("login", env=token and {"GRIDTALLY_TOKEN": token}).stdout.strip()

    def stranger(self):
        return Visitor(self.app)

    def visitor(self, role=None, login=None):
        """Signed in. Without a role, as the centre's operator."""
        visitor = self.stranger()
        assert "Set-Cookie" in visitor.follow(self.link(role and self.token(role, login))).headers
        return visitor
