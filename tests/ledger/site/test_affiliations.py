from datetime import date

from gridtally.ledger.journal.checkpoint import Checkpoint
from gridtally.values.days import day_number
from tests.centre import at, job, set_clock, site


def day(text):
    return day_number(date.fromisoformat(text))


def apply_on(centre, text, **keys):
    set_clock(at(f"{text}T12:00"))
    centre.apply(site(**keys), "--force")
    return centre.books.policy().affiliations


def test_a_change_counts_from_its_booking_and_a_first_value_covers_the_past(embedded):
    groups = {"physics": {"experiment": "sky"}, "chemistry": {"experiment": "lab"}}
    apply_on(embedded, "2026-03-01", groups=groups, projects={"astro": {"group": "physics"}})
    labelled = {"group": "physics", "labels": {"Cost centre": 4711}}
    apply_on(embedded, "2026-09-01", groups=groups, projects={"astro": labelled})
    apply_on(embedded, "2026-12-10", groups=groups, projects={"astro": {"group": "chemsitry"}})
    apply_on(embedded, "2026-12-10", groups=groups, projects={"astro": {"group": "chemistry"}})
    known = apply_on(embedded, "2026-12-20")

    assert known.on("astro", day("2025-01-01")) == ("physics", "sky", {"cost_centre": "4711"})
    assert known.on("astro", day("2026-12-09")) == ("physics", "sky", {"cost_centre": "4711"})
    assert known.on("astro", day("2026-12-10")) == ("chemistry", "lab", {})
    assert known.on("astro", day("2026-12-20")) == ("", "", {})
    assert known.days_of_change == [day("2026-12-10"), day("2026-12-20")]

    policy = embedded.books.policy()
    stored = Checkpoint.model_validate_json(Checkpoint.of(policy).model_dump_json(by_alias=True))
    assert stored.resume([policy.entries[-1]]).affiliations == known


def test_a_user_who_changes_group_leaves_old_usage_behind(embedded):
    apply_on(embedded, "2026-03-01", users={"ann": {"group": "physics"}})
    known = apply_on(embedded, "2026-12-10", users={"ann": {"group": "chemistry"}})
    assert known.on("astro", day("2026-08-01"), "ann").group == "physics"
    assert known.on("astro", day("2026-12-10"), "ann").group == "chemistry"


def test_history_gives_a_change_its_own_date(embedded):
    apply_on(embedded, "2026-03-01", projects={"astro": {"group": "physics", "labels": {"funder": "ERC"}}})
    history = [
        {"group": "chemistry", "from": "2026-10-01"},
        {"labels": {"funder": "ANR"}, "to": "2026-01-31"},
    ]
    astro = {"group": "chemistry", "labels": {"funder": "ERC"}, "history": history}
    known = apply_on(embedded, "2026-12-10", projects={"astro": astro})
    assert known.on("astro", day("2026-01-31")) == ("physics", "", {"funder": "ANR"})
    assert known.on("astro", day("2026-09-30")) == ("physics", "", {"funder": "ERC"})
    assert known.on("astro", day("2026-10-01")) == ("chemistry", "", {"funder": "ERC"})


def test_an_import_says_that_a_move_counts_from_today(embedded):
    def load(text):
        return embedded.run(
            "registry", "import", embedded.write(f"project,group,from\n{text}", ".csv")
        ).stderr

    assert "today" not in load("astro,phyiscs,\n")
    assert "astro count from today" in load("astro,physics,\n")
    assert "today" not in load("astro,physics,\nastro,physics,2020-01-01\n")
    assert embedded.books.policy().affiliations.on("astro", day("2021-01-01")).group == "physics"


def test_a_move_in_december_leaves_augusts_invoice_where_it_was(embedded):
    apply_on(embedded, "2026-03-01", projects={"astro": {"group": "physics"}})
    set_clock(at("2026-12-10T12:00"))
    embedded.load(job(1, "2026-08-05", 2), job(2, "2026-12-10", 3))
    assert "count from today" in embedded.apply(site(projects={"astro": {"group": "chemistry"}})).stderr
    billed = [embedded.rows("invoice", month, "--by", "group") for month in ("2026-08", "2026-12")]
    assert [(row["group"], row["charged_hours"]) for [row] in billed] == [("physics", 2), ("chemistry", 3)]
