"""The commonest commands spend most of their time starting, so they load only what they use."""

import os
import subprocess
import sys

from tests.centre import grant, job, site

NEVER = {
    *("rich", "yaml", "tenacity", "ClusterShell", "flask", "urllib3", "prometheus_client", "psutil"),
    *("confluent_kafka", "opensearchpy", "faust", "sqlalchemy", "importlib.metadata"),
}
NOT_ON_LOCAL_BOOKS = {"grpc", "asyncio", "ssl"}
NOT_FOR_A_SERVER = {"pydantic", "msgspec", "sqlite3", "gridtally.ledger.books", "gridtally.settings"}


def modules_loaded(centre, module, program, *arguments):
    code = f"import sys, {module} as m; m.{program}(standalone_mode=False); print(*sys.modules)"
    variables = {name: value for name, value in (os.environ | centre.env).items() if value is not None}
    output = subprocess.check_output([sys.executable, "-c", code, *arguments], env=variables, text=True)
    assert "astro" in output
    return set(output.splitlines()[-1].split())


def test_reports_load_no_heavy_module_that_they_do_not_use(embedded):
    embedded.apply(site(grants=[grant("g", 100)]))
    embedded.load(job(1, "2026-01-10T00:00", 1))
    reports = (["usage", "--by", "project"], ["balance", "--project", "astro", "--at", "2026-06-01"])

    for arguments in reports:
        loaded = modules_loaded(embedded, "gridtally.app.main", "main", *arguments)
        assert sorted(loaded & (NEVER | NOT_ON_LOCAL_BOOKS)) == []

    embedded.serve()
    loaded = modules_loaded(embedded, "gridtally.app.idracct", "idracct", "-p", "astro", "--at", "2026-06-01")
    for arguments in reports:
        loaded |= modules_loaded(embedded, "gridtally.app.main", "main", *arguments)
    assert sorted(loaded & (NEVER | NOT_FOR_A_SERVER)) == []
