"""One import may have several files of readings."""

import pytest

from tests.centre import site


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (1, 0, 1)], ids=["in order", "reversed", "repeated"])
def test_the_order_of_the_files_does_not_change_the_charge(embedded, order):
    embedded.apply(site())
    rows = ("2025-02-03,astro,scratch,7", "2025-02-06,astro,scratch,25")
    embedded.run(
        "import", *(embedded.write(f"date,project,filesystem,tib\n{rows[n]}\n", ".csv") for n in order)
    )

    [usage] = embedded.rows("usage", "--by", "category")
    assert usage["charged_seconds"] == (3 * 7 + 7 * 25) * 86_400
