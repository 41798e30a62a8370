"""Times every page of the portal on given books, as an operator, a busy user and a quiet one.

usage: portal_pages.py --home DIR [--rounds N] [--only TEXT]

It times the pages of the navigation, some costly filters, and one link to every other page that these show.
Requests are made in this process, with a session that is removed afterwards. Exits with 1 if a page's median
CPU time is over the budget. In streaming mode the servers' work shows in the elapsed time only.
"""

import argparse
import html
import re
import statistics
import sys
import time
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from gridtally.api.service import Service
from gridtally.app.features import FEATURES
from gridtally.app.startup import load_settings, open_service
from gridtally.ledger.context import Caller
from gridtally.ledger.scope import Scope
from gridtally.people.sign_in.gate import create_portal
from gridtally.people.sign_in.service import create_link
from gridtally.values.days import day_text
from gridtally.web.page import all_pages
from gridtally_probe.reading import run_key
from tests.settings import Settings

BUDGET_MS = 300


def plan(service: Service) -> dict[Caller, list[str]]:
    store = service.books.store
    runs = store.totals(Scope(), ["project"])
    [project] = max(runs, key=lambda key: runs[key].runs)
    users = store.totals(Scope(projects=(str(project),)), ["user"])
    [user] = max(users, key=lambda key: users[key].runs)
    [run] = store.find_runs(Scope(projects=(str(project),), users=(str(user),), standing=("charged",)), 1)
    everyone = store.totals(Scope(), ["user"])
    [quiet] = min(everyone, key=lambda key: everyone[key].runs)
    last = run.price.last_day
    filtered = [
        ("/", {"days": 365, "by": "site"}),
        ("/", {"days": 365}),
        ("/", {"days": 91}),
        ("/project", {"name": project, "at": day_text(last)}),
        ("/jobs", {"project": project}),
        ("/jobs", {"user": user}),
        ("/jobs", {"category": run.price.slices[0].category}),
        ("/jobs", {"from": day_text(last - 200), "to": day_text(last - 170)}),
        ("/jobs", {"sort": "-charge"}),
        ("/jobs", {"sort": "-charge", "project": project, "from": day_text(last - 90)}),
        ("/jobs", {"job": run.record.job_id}),
        ("/projects", {"sort": "-used_percent", "page": 3}),
        ("/projects", {"search": project}),
        ("/job", {"id": run_key(run.record)}),
        ("/cluster", {"days": 365, "to": day_text(last)}),
    ]
    roles = {route.path: route.roles for page in all_pages(FEATURES) for route in page.routes}
    asked = [*((page.routes[0].path, {}) for page in all_pages(FEATURES) if page.label), *filtered]
    own = {Caller("quiet", "user", login=str(quiet)): ["/", "/projects", "/jobs"]}
    return {
        caller: [
            f"{path}?{urlencode(query)}".rstrip("?") for path, query in asked if caller.role in roles[path]
        ]
        for caller in (Caller("operator", "operator"), Caller("busy", "user", login=str(user)))
    } | own


def time_pages(service: Service, caller: Caller, urls: list[str], rounds: int, only: str) -> float:
    """Returns the worst median."""
    client = create_portal(service, "benchmark", "127.0.0.1:80", "http://localhost").test_client()
    client.get(f"/sign-in?code={create_link(service.context_for(caller))[0]}")
    worst = 0.0
    for url in urls:
        if only not in url:
            continue
        cpu, elapsed = [], []
        for _ in range(rounds):
            cpu_start, start = time.process_time(), time.perf_counter()
            response = client.get(url)
            cpu.append(1000 * (time.process_time() - cpu_start))
            elapsed.append(1000 * (time.perf_counter() - start))
            assert response.status_code == 200, f"{url}: {response.status}"
        for link in re.findall(
            r'<a [^>]*href="(/[^"]*)"', response.text if "html" in response.mimetype else ""
        ):
            if urlsplit(link).path not in {urlsplit(known).path for known in urls}:
                urls.append(html.unescape(link))
        median = statistics.median(cpu)
        figures = (cpu[0], median, statistics.median(elapsed), len(response.data) / 1000)
        print(f"{caller.name:<9}", *(f"{cell:>10.0f}" for cell in figures), f" {url}")
        worst = max(worst, median)
    client.post("/sign-out")
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="Time only the URLs that have this text.")
    given = parser.parse_args()
    file = given.home / "settings.yaml"
    service = open_service(given.home, load_settings(file) if file.exists() else Settings())
    runs = sum(
        sums.runs for key, sums in service.books.store.totals(Scope(), ["secondary"]).items() if not key[0]
    )
    if not runs:
        sys.exit(f"{given.home} holds no runs")
    print(f"{runs:,} runs of {len(service.books.store.projects()):,} projects")
    print(f"{'caller':<9}", *(f"{cell:>10}" for cell in ("first CPU", "CPU ms", "elapsed ms", "kB")), " page")
    worst = max(
        time_pages(service, caller, urls, given.rounds, given.only) for caller, urls in plan(service).items()
    )
    sys.exit(f"over the budget of {BUDGET_MS} ms" if worst > BUDGET_MS else 0)


if __name__ == "__main__":
    main()
