"""A person asks what is held on them, and then to be forgotten."""

import json
import re
import zlib
from base64 import b64decode

from opensearchpy import OpenSearch, helpers

from tests.centre import HEADER, at, grant, job, site
from tests.ledger.records import record

LOGIN = "zoltana"


def everything_stored(centre):
    """Every file of the home, or else every OpenSearch document with its packed fields decoded."""
    stored = [path.read_bytes() for path in centre.home.rglob("*") if path.is_file()]
    if opensearch := centre.settings.opensearch:
        with OpenSearch(opensearch.url, timeout=120) as client:
            client.indices.refresh(index=f"{opensearch.prefix}-*")
            for hit in helpers.scan(client, index=f"{opensearch.prefix}-*"):
                stored.append(json.dumps(hit).encode())
                stored += [b64decode(hit["_source"].get(field, "")) for field in ("body", "run")]
    stored += [
        zlib.decompress(b64decode(lines)) for lines in re.findall(rb'"packed":"([^"]+)"', journal(centre))
    ]
    return b"".join(stored).lower()


def journal(centre):
    return b"".join(doc.body for doc in centre.books.store.scan("journal"))


def test_an_erased_login_leaves_every_total_and_does_not_come_back(centre):
    person = {"name": "Zoltana Example", "email": "z@example.org"}
    projects = {"astro": {"members": [LOGIN, "bo"]}, "bio": {"members": ["bo"]}}
    centre.apply(site(users={LOGIN: person}, projects=projects, grants=[grant("g", 100)]))
    rows = [
        job(1, "2026-01-10T20:00", 8, 2, user=LOGIN, account=""),
        job(2, "2026-01-11T00:00", 1, user=LOGIN, account="bio"),
        job(3, "2026-01-11T00:00", 1, user="bo"),
        job(4, "2026-01-11T00:00", 1, user=LOGIN).replace("cpu=1", "cpu=many"),
    ]
    centre.load(*rows, status=1)
    centre.run("refund", "--job", 2, "--reason", f"as {LOGIN} asked")
    centre.run("close", "2026-01", "--force")
    centre.run("token", "create", "--role", "user", "--login", LOGIN)

    def figures():
        months = [centre.rows("invoice", month) for month in ("2026-01", "2026-02")]
        return centre.rows("usage", "--by", "project,category,day"), centre.balance(), months

    before = figures()
    exported = json.loads(centre.run("person", "export", LOGIN).stdout)
    assert {row["kind"] for row in exported} == {
        "registry",
        "decision",
        "invoice",
        "token",
        "set-aside",
        "job",
    }
    assert "z@example.org" in str(exported)
    assert sorted(row["content"]["record"]["job_id"] for row in exported if row["kind"] == "job") == [
        "1",
        "2",
    ]
    assert "from 2 runs" in centre.run("person", "erase", LOGIN, "--dry-run").stdout
    assert LOGIN.encode() in everything_stored(centre)

    centre.run("person", "erase", LOGIN, "--reason", f"request of {LOGIN}")
    assert centre.load(*rows, status=1)["repeated"] == 3
    centre.load(rows[3].replace("many", "lots"), status=1)
    assert (
        "charged twice"
        in centre.run("import", centre.write(f"{HEADER}\n{rows[0]}\n"), "--cluster", "b", status=1).stderr
    )

    assert figures() == before
    stored = everything_stored(centre)
    assert LOGIN.encode() not in stored
    assert b"z@example.org" not in stored
    assert json.loads(centre.run("person", "export", LOGIN).stdout) == []
    assert {row["user"][:7] for row in centre.rows("invoice", "2026-01", "--by", "user")} == {"bo", "erased-"}
    assert centre.rows("invoice", "2026-02", "--by", "user") == []
    assert [row["revoked"] for row in centre.rows("token", "list")] == [True]
    assert "erased already" in centre.run("person", "erase", LOGIN, "--reason", "again").stdout
    centre.run("verify")

    # A job that was still on its way is covered; one of the login's next holder is not.
    centre.send(
        records=[
            record(5, at("2026-02-01T00:00"), 60, user=LOGIN),
            record(6, at("2099-01-01T00:00"), 60, user=LOGIN),
        ]
    )
    assert [row["job_id"] for row in centre.rows("jobs", "--user", LOGIN)] == ["6"]


def test_an_issued_invoice_keeps_its_addressee_and_the_operator_is_told(embedded):
    invoicing = {
        "customers": {"astro": {"name": "Dr Ann Lee", "address": "1 Main Street"}, "bio": {"name": "Bo"}}
    }
    categories = {"CPU": {"prices": [{"per_hour": 1}]}}
    embedded.apply(
        site(users={"ann": {"name": "Ann Lee"}}, invoicing=invoicing, currency="EUR", categories=categories)
    )
    embedded.load(job(1, "2026-01-05T00:00", 1))
    embedded.run("close", "2026-01", "--force", "--reason", "a test")
    exported = json.loads(embedded.run("person", "export", "ann").stdout)
    assert [item["content"]["name"] for item in exported if item["kind"] == "addressee"] == ["Dr Ann Lee"]

    said = embedded.run("person", "erase", "ann", "--reason", "asked").stdout
    assert "issued invoices of astro keep this addressee" in " ".join(said.split())
    assert "Dr Ann Lee" in embedded.run("invoices", "2026-01", "-o", "json").stdout
