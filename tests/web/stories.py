"""The centre that most of the portal's tests look at."""

from tests.centre import HEADER, at, grant, job, set_clock, site

NOW = at("2026-03-10T23:00")
MARKUP = "<i id=x>'&\""


def fill(centre):
    """On 10 March: astro has spent 100 of 1,000 hours in ten days, and bio 90 of 100."""
    set_clock(NOW, centre.books)
    centre.serve()  # So that commands are answered on that clock.
    projects = {
        "astro": {"number": "7", "members": ["ann", "bob", "cy"], "leaders": ["ann"]},
        "bio": {"members": ["zed"]},
    }
    grants = [
        grant("stars", 1000, "2026-03-01", "2026-09-16"),
        grant("cells", 100, "2026-03-01", "2026-09-16", project="bio"),
    ]
    categories = {"CPU": {"unit": "h.cpu", "prices": [{"per_hour": 0.5}]}}
    alerts = {"thresholds": [75]}
    centre.apply(site(projects=projects, grants=grants, categories=categories, currency="EUR", alerts=alerts))
    rows = [
        f"{job(day, f'2026-03-{day:02}T10:00', 1, 10, user='ann' if day % 2 else 'bob')}|sky"
        for day in range(1, 11)
    ]
    rows += [
        f"{job(11, '2026-03-05T01:00', 3, 30, user='zed', account='bio', state='FAILED')}|=secret()",
        f"{job(12, '2026-03-06T01:00', 1, 1, user='eve', account=MARKUP)}|{MARKUP}",
    ]
    centre.run("import", centre.write("\n".join([f"{HEADER}|JobName", *rows, ""]), ".sacct"))
    return centre
