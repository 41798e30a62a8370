"""What `apply` says about money, and about rules that can never match."""

import pytest
import yaml

from gridtally.bank.site_files.rules import dead_entries
from gridtally.ledger.books import append_to_journal, entry_id
from gridtally.ledger.journal.closed_month import Closed, InvoiceMonth, PriceList, pack
from gridtally.ledger.journal.entries import Entry, SiteApplied
from gridtally.ledger.site.site_file import Site
from gridtally.ledger.store import Doc
from gridtally.values.days import days_of
from tests.bank.invoices.test_invoices import priced
from tests.centre import job, site


def with_rules(*rules):
    return site(
        rules=[{"name": f"r{n}", "charge": {"CPU": {"cpus": 1}}} | rule for n, rule in enumerate(rules)]
    )


def store_as_released(centre, change):
    if isinstance(change, dict):
        change = SiteApplied(site=Site.model_validate(change))
    entry = Entry(
        format_version=1, number=centre.books.policy().number + 1, time=0, who="olga", change=change
    )
    append_to_journal(centre.books.store, Doc(entry_id(entry.number), entry.stored()))


def test_a_dry_run_shows_what_the_invoices_would_change_by(centre):
    centre.apply(priced({"per_hour": "0.012"}))
    centre.load(job(1, "2026-01-05T00:00", 100, 10), job(2, "2026-02-05T00:00", 50, 10, account="bio"))
    centre.run("close", "2026-01", "--force")

    def preview(content):
        rows = centre.rows("apply", centre.write(yaml.safe_dump(content), ".yaml"), "--dry-run")
        return {row["project"]: (row["charged_hours"], row["amount"], row["currency"]) for row in rows}

    assert preview(priced({"per_hour": "0.12"})) == {"bio": (0, 54, "EUR")}
    assert preview(priced({"per_hour": "0.012"}, weight=2)) == {
        "astro": (1000, 12, "EUR"),
        "bio": (500, 6, "EUR"),
    }
    both = priced({"per_hour": "0.02", "from": "2026-02-01"}, weight=3)
    assert preview(both) == {"astro": (2000, 24, "EUR"), "bio": (1000, 24, "EUR")}
    centre.apply(both)
    assert [row["amount"] for row in centre.rows("invoice", "2026")] == [12 + 24, 6 + 24]


@pytest.mark.parametrize(
    ("earlier", "last", "is_dead"),
    [
        ([{}], {"partition": "gpu"}, True),
        ([{"partition": "gpu"}], {}, False),
        ([{"partition": "GPU*"}], {"partition": "gpu_?", "qos": "high"}, True),
        ([{"partition": "gpu?"}], {"partition": "gpu*"}, False),
        ([{"partition": "a"}, {"partition": "b"}], {"partition": "a,b"}, True),
        (
            [{"partition": "a", "qos": "x"}, {"partition": "b", "qos": "y"}],
            {"partition": "a,b", "qos": "x,y"},
            False,
        ),
        ([{"gpu_type": "*"}], {}, False),
        ([{"gpu_type": "*"}], {"gpu_type": "a100"}, True),
        ([{"kind": "slurm,vm"}, {"kind": "htcondor,other"}], {}, True),
        ([{"attributes": {"Team": "x"}}], {"attributes": {"team": "x"}, "qos": "y"}, True),
        ([{"attributes": {"team": "x"}}], {"qos": "y"}, False),
    ],
)
def test_a_rule_is_dead_only_if_earlier_ones_take_all_its_jobs(earlier, last, is_dead):
    rules = with_rules(*({"match": match} for match in (*earlier, last)))
    assert bool(dead_entries(Site.model_validate(rules))) == is_dead


def test_a_new_dead_rule_or_price_is_refused_and_a_stored_one_stays(embedded):
    halves = ({"to": "2026-06-30"}, {"from": "2026-07-01"})
    refusal = embedded.apply(with_rules(*halves, {"match": {"qos": "high"}}), status=1).stderr
    assert "rules[2]: rule r2 can never match" in refusal
    assert "go to r0, r1" in refusal
    assert (
        "prices[1]: this price can never"
        in embedded.apply(priced({"per_hour": 1}, {"per_hour": 2}), status=1).stderr
    )
    embedded.apply(with_rules({"to": "2026-06-29"}, halves[1], {}))
    old = with_rules({}, {"match": {"qos": "high"}})
    store_as_released(embedded, old)
    assert "Warning" in embedded.apply(old | {"title": "North"}).stderr


def test_a_price_that_changed_under_the_first_release_corrects_nothing(embedded):
    first = days_of("2026-01").start
    columns = [[value] for value in ("north", "astro", "CPU", first, "ann", "slurm", "sky", "", 3_600_000, 0)]
    listed = PriceList(site="north", category="CPU", unit="h", currency="JPY", per_hour=[(first, "10.25")])
    sheet = InvoiceMonth(month="2026-01", prices=[listed], packed=pack(columns))
    store_as_released(embedded, priced({"per_hour": "10.25"}, currency="JPY"))
    embedded.load(job(1, "2026-01-05T00:00", 1))
    store_as_released(embedded, Closed(month="2026-01", sheets=[sheet]))
    store_as_released(embedded, priced({"per_hour": 20}, currency="JPY"))

    embedded.apply(priced({"per_hour": 20}, currency="JPY", title="North"))
    [january] = embedded.rows("invoices", "2026")
    assert (january["number"], january["total"]) == ("NORTH-2026-01-0001", 10.25)

    embedded.apply(priced({"per_hour": 4}, currency="JPY"))
    assert embedded.rows("invoices", "2026") == [january]
    embedded.run("correct-prices", "2026-01", "--reason", "r")
    [same, credit] = embedded.rows("invoices", "2026")
    assert (same, credit["net"], credit["corrects"]) == (january, -6, ["NORTH-2026-01-0001"])


@pytest.mark.parametrize(
    ("earlier", "last", "is_dead"),
    [
        ([{"project": "astro,bio"}], {"project": "astro"}, True),
        ([{"project": "astro"}], {"project": "astro,bio"}, False),
        ([{"group": "sky"}, {"group": "life"}], {"group": "life,sky"}, True),
        ([{"labels": {"sector": "trade,industry"}}], {"labels": {"sector": "trade"}}, True),
        ([{"labels": {"sector": "trade"}}], {"labels": {"funder": "trade"}}, False),
        ([{"project": "astro,bio"}], {"project": "astro", "group": "sky"}, False),
        ([{"project": "astro,bio"}], {"project": "astro", "from": "2026-02-01"}, False),
        ([{"project": "astro,bio", "to": "2026-02-01"}], {"project": "astro"}, False),
    ],
)
def test_a_price_is_dead_if_its_equals_take_all_its_customers_first(earlier, last, is_dead):
    content = priced(*({"per_hour": 1} | rate for rate in (*earlier, last)))
    assert bool(dead_entries(Site.model_validate(content))) == is_dead


def test_only_storage_is_priced_by_the_tib_month(embedded):
    assert "CPU.prices[0].per_tib_month" in embedded.apply(priced({"per_tib_month": 8}), status=1).stderr
    content = priced({"per_hour": 1})
    content["categories"]["STORAGE"] = {"prices": [{"per_tib_month": 8}]}
    assert "Price of STORAGE: none -> EUR 8 a TiB-month" in embedded.apply(content).stderr
