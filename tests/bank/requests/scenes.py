"""A centre in which leaders have reason to ask."""

from tests.centre import at, grant, job, set_clock, site

NOW = at("2026-03-10T12:00")


def site_file(**keys):
    projects = {
        "astro": {"members": ["ann", "bob"], "leaders": ["lea"]},
        "bio": {"members": ["zed"], "leaders": ["max"]},
    }
    grants = [grant("stars", 1000, end="2026-06-30"), grant("cells", 100, project="bio")]
    categories = {"CPU": {"unit": "h.cpu", "prices": [{"per_hour": 0.5}]}}
    users = {login: {"email": f"{login}@example.org"} for login in ("lea", "max")}
    return site(projects=projects, grants=grants, categories=categories, currency="EUR", users=users) | keys


def fill(centre):
    """On 10 March, astro has 700 of 1,000 hours left until 30 June. An hour costs 0.50 EUR."""
    set_clock(NOW)
    centre.serve()
    centre.apply(site_file())
    centre.load(
        job(1, "2026-02-02T10:00", 10, 10),
        job(2, "2026-03-02T10:00", 10, 20, user="bob"),
        job(3, "2026-03-03T10:00", 1, 10, user="zed", account="bio"),
    )
    return centre
