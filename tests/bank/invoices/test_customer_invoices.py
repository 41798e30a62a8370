"""The numbered invoices and credit notes that customers get."""

from pathlib import Path

import pypdfium2
import pytest
import typst

from tests.bank.invoices.test_invoices import figures, priced
from tests.centre import at, job, set_clock

INVOICING = {
    "issuer": {"name": "North Computing Centre", "address": "1 Quay Street\nNorthport", "tax_id": "XX123"},
    "prefix": "ncc",
    "tax_percent": "20%",
    "terms": "Pay to account 12-34.",
    "customers": {
        "bio": {
            "name": "Bio Ltd",
            "tax_percent": 0,
            "due_days": 10,
            "terms": "Reverse charge.",
            "reference": "PO 7",
        }
    },
}
PROJECTS = {
    "astro": {"title": "Astronomy", "group": "sky", "labels": {"Cost centre": "4711"}, "members": ["ann"]},
    "bio": {"group": "life", "labels": {"sector": "industry"}, "members": ["bob"]},
    "cosmo": {"group": "sky", "members": ["cy"]},
}


def billing(*prices, projects=PROJECTS, currency="EUR", **invoicing):
    return priced(*prices, currency=currency, projects=projects, invoicing=INVOICING | invoicing)


def listed(centre, period, *names, options=()):
    return [tuple(row[name] for name in names) for row in centre.rows("invoices", period, *options)]


def text_of(path):
    return " ".join(
        " ".join(page.get_textpage().get_text_range().split()) for page in pypdfium2.PdfDocument(path)
    )


def test_a_wrong_price_is_credited_on_the_next_invoice_with_its_own_tax(centre, tmp_path):
    set_clock(at("2026-02-02T09:00"))
    centre.apply(billing({"per_hour": "0.12"}))
    centre.load(job(1, "2026-01-05T00:00", 176.1417, 10), job(2, "2026-01-31T00:00", 10, account="bio"))
    assert listed(centre, "2026-01", "number", "total") == [(None, 253.64), (None, 1.2)]
    centre.run("close", "2026-01")
    names = ("number", "addressee", "cost_centre", "net", "tax", "total", "due_on", "terms")
    assert listed(centre, "2026-01", *names) == [
        ("NCC-2026-0001", "Astronomy", "4711", 211.37, 42.27, 253.64, "2026-03-04", "Pay to account 12-34."),
        ("NCC-2026-0002", "Bio Ltd", "", 1.2, 0, 1.2, "2026-02-12", "Reverse charge."),
    ]
    january = centre.rows("invoices", "2026-01", "--pdf", tmp_path / "pdf")
    printed = Path(january[0]["file"]).read_bytes()
    for words in (
        "Invoice NCC-2026-0001",
        "Northport",
        "XX123",
        "4711",
        "VAT 20% of 211.37",
        "253.64",
        "12-34",
    ):
        assert words in text_of(printed)
    assert figures(centre, "2026-02") == {}

    set_clock(at("2026-03-02T09:00"))
    mended = billing({"per_hour": "0.012"}, tax_percent=25, issuer={"name": "Renamed"})
    preview = centre.apply(mended, "--dry-run")
    assert all(words in preview.output for words in ("EUR 0.12 -> EUR 0.012", "1 closed month (2026-01)"))
    centre.apply(mended)
    assert "-190.23" in centre.run("correct-prices", "2026-01", "--reason", "a typo").stdout
    centre.load(job(3, "2026-02-28T00:00", 10, 100))
    centre.run("close", "2026-02")
    [astro, _] = centre.rows("invoice", "2026-02")
    assert (astro["adjustment_hours"], astro["price_correction"], astro["amount"]) == (0, -190.23, -178.23)
    assert listed(centre, "2026-02", "number", "title", "corrects", "taxes", "total", "due_on") == [
        ("NCC-2026-0003", "Credit note", ["NCC-2026-0001"], {"20": -38.05, "25": 3}, -213.28, None),
        ("NCC-2026-0004", "Credit note", ["NCC-2026-0002"], {"0": 0}, -1.08, None),
    ]
    [credit] = centre.rows("invoices", "2026", "--number", "NCC-2026-0003", "--pdf", tmp_path)
    assert "Credit note for the prices of 2026-01, correcting NCC-2026-0001" in text_of(credit["file"])
    assert (
        figures(centre, "2026", "--project", "astro", "--by", "origin", key="origin")["2026-01"][-1] == 21.14
    )
    assert centre.rows("invoices", "2026-01", "--pdf", tmp_path / "pdf") == january
    assert Path(january[0]["file"]).read_bytes() == printed

    # The correction is made once, and a refund now gives back the corrected price.
    assert figures(centre, "2026-03") == {}
    centre.run("refund", "--job", 1, "--reason", "r")
    assert listed(centre, "2026-03", "net") == [(-21.14,)]


def test_a_quarter_gives_each_customer_one_invoice_and_a_move_keeps_earlier_days(centre):
    set_clock(at("2026-01-01T09:00"))
    centre.apply(billing({"per_hour": 1}, bill_by="Group"))
    centre.apply(priced({"per_hour": 2}, currency="CHF", invoicing={"prefix": "NCC"}) | {"site": "south"})
    rows = [job(month, f"2026-0{month}-10T00:00", 240) for month in (1, 2, 3)]
    centre.load(*rows, job(4, "2026-03-01T00:00", 5, account="cosmo"), options=["--site", "north"])
    centre.load(job(5, "2026-03-01T00:00", 5), options=["--site", "south"])
    set_clock(at("2026-03-14T09:00"))
    moved = PROJECTS | {"astro": PROJECTS["astro"] | {"group": "life"}}
    centre.apply(billing({"per_hour": 1}, bill_by="group", projects=moved))
    centre.run("close", "2026-01", "--force")
    statuses = [row["status"] for row in centre.rows("invoice", "2026-Q1", "--by", "month")]
    assert statuses == ["closed", "open", "open"]
    before = figures(centre, "2026-Q1", "--site", "north", "--by", "group", key="group")
    assert "2026-03 has not ended" in centre.run("close", "2026-Q1", status=1).stderr
    assert "close of 2026-02, 2026-03" in centre.run("close", "2026-Q1", "--force").stdout
    assert "closed already" in centre.run("close", "2026-02").stdout
    assert figures(centre, "2026-Q1", "--site", "north", "--by", "group", key="group") == before
    assert listed(centre, "2026", "number", "period", "customer", "net") == [
        ("NCC-2026-0001", "2026-01", "sky", 240),
        ("NCC-2026-0002", "2026-02 to 2026-03", "life", 144),
        ("NCC-2026-0003", "2026-02 to 2026-03", "sky", 240 + 96 + 5),
        ("NCC-2026-0004", "2026-02 to 2026-03", "astro", 10),
    ]
    assert figures(centre, "2026-02", "--by", "number", key="number") == {"NCC-2026-0003": (240, 0, 0, 240)}
    centre.run("refund", "--job", 3, "--reason", "r")
    assert listed(centre, "2026-04", "customer", "net") == [("life", -144), ("sky", -96)]

    # The invoice of `sky` also shows `cosmo`, so it is not for a member of `astro` alone.
    ann = {
        "GRIDTALLY_TOKEN": centre.run("token", "create", "--role", "user", "--login", "ann").stdout.strip()
    }
    centre.serve()
    assert [row["number"][-1] for row in centre.rows("invoices", "2026-Q1", env=ann)] == ["1", "2", "4"]
    centre.run("invoices", "2026-Q1", "--project", "cosmo", env=ann, status=1)


def test_the_most_specific_price_wins_and_a_closed_month_keeps_its_customers(embedded):
    prices = (
        {"per_hour": 4, "project": "cosmo", "from": "2026-01-06"},
        {"per_hour": 3, "group": "sky"},
        {"per_hour": 2, "labels": {"Sector": "industry, trade"}},
        {"per_hour": 1, "from": "2026-01-02"},
    )
    embedded.apply(billing(*prices))
    embedded.load(
        *(job(n, "2026-01-05T00:00", 48, account=name) for n, name in enumerate([*PROJECTS, "other"]))
    )
    amounts = {row["project"]: row["amount"] for row in embedded.rows("close", "2026-01", "--force")}
    assert amounts == {"astro": 144, "bio": 96, "cosmo": 72 + 96, "other": 48}
    assert figures(embedded, "2026-01", "--by", "label.Sector", key="label.sector")["industry"][-1] == 96
    history = {"history": [{"from": "2026-01-01", "group": "life"}]}
    embedded.apply(billing(*prices, projects=PROJECTS | {"astro": PROJECTS["astro"] | history}))
    assert figures(embedded, "2026-02") == {}
    typo = embedded.apply(billing(*prices, {"per_hour": 9, "group": "skye"}), "--dry-run")
    assert "group skye, which the registry does not know" in typo.stderr


@pytest.mark.parametrize(
    ("currency", "net", "total"),
    [("JPY", "1,235", "1,482"), ("KWD", "1,234.568", "1,481.482"), ("credits", "1,234.57", "1,481.48")],
)
def test_each_currency_has_its_own_decimals_in_every_form(embedded, tmp_path, currency, net, total):
    embedded.apply(billing({"per_hour": "1234.5678", "from": "2026-01-02"}, currency=currency))
    embedded.load(job(1, "2026-01-01T17:00", 8))
    [row] = embedded.rows("invoices", "2026-01", "--pdf", tmp_path)
    assert (row["net"], row["unpriced_hours"]) == (float(net.replace(",", "")), {"CPU": 7})
    assert all(
        words in text_of(row["file"]) for words in (f" {total} ", "Draft", "No price applies to 7.00 h.cpu")
    )
    assert {net, total, "7.0"} <= set(embedded.run("invoices", "2026-01").stdout.split())
    assert {net, "7.00"} <= set(embedded.run("invoice", "2026-01").stdout.split())
    page = embedded.run("invoice", "2026-01", "-o", "html").stdout
    assert all(words in page for words in (f"{net} {currency}", "no price", "7.00 h.cpu"))
    spreadsheet = embedded.run("invoices", "2026-01", "-o", "csv").stdout
    assert all(cell in spreadsheet for cell in (",unpriced_hours_CPU,", ",7.0,"))


def test_a_pdf_shows_any_name_as_text_or_says_which_character_it_cannot(embedded, tmp_path):
    names = {
        "a": "Εθνικό Αστεροσκοπείο",
        "b": "Институт ядерной физики",
        "../d": '#panic("x") $y$ *z*',
        "e": "No font has \U0010fffd",
    }
    embedded.apply(billing({"per_hour": 1}, customers={key: {"name": name} for key, name in names.items()}))
    embedded.load(*(job(n, "2026-01-05T00:00", 1, account=key) for n, key in enumerate(names)))
    embedded.run("close", "2026-01", "--force")
    failed = embedded.run("invoices", "2026-01", "--pdf", tmp_path / "out", status=1)
    assert "for e: no font has the characters [U+10FFFD]" in failed.stderr
    texts = [text_of(path) for path in (tmp_path / "out").iterdir()]
    assert [sum(name in text for text in texts) for name in names.values()] == [1, 1, 1, 0]
    assert any("No font has [U+10FFFD]" in text for text in texts)


def test_a_pdf_takes_other_scripts_from_the_hosts_fonts(embedded, tmp_path):
    if not any("CJK" in family for family in typst.Fonts().families()):
        pytest.skip("apt-get install fonts-noto-cjk")
    name = "中国科学院 東京大学 서울대학교"
    embedded.apply(billing({"per_hour": 1}, customers={"astro": {"name": name}}))
    embedded.load(job(1, "2026-01-05T00:00", 1))
    [row] = embedded.rows("invoices", "2026-01", "--pdf", tmp_path)
    assert name in text_of(row["file"])


def test_stored_data_is_printed_in_tib_months(embedded, tmp_path):
    content = billing({"per_hour": 1})
    content["categories"]["STORAGE"] = {"unit": "TiB-h", "prices": [{"per_tib_month": 10}]}
    embedded.apply(content)
    readings = "date,project,filesystem,tib\n2026-01-01,astro,work,730\n2026-01-02,astro,work,0\n"
    embedded.run("import", embedded.write(readings, ".csv"))
    [row] = embedded.rows("invoices", "2026-01", "--pdf", tmp_path)
    assert "24.0000 TiB-months 10 a TiB-month 240.00" in text_of(row["file"])


def test_one_projects_cost_centre_does_not_head_the_others_lines(embedded, tmp_path):
    embedded.apply(billing({"per_hour": 1}, bill_by="group"))
    embedded.load(job(1, "2026-01-05T00:00", 1), job(2, "2026-01-05T00:00", 9, account="cosmo"))
    [row] = embedded.rows("invoices", "2026-01", "--pdf", tmp_path)
    assert row["cost_centre"] == ""
    assert "astro, CPU Cost centre 4711" in text_of(row["file"])
