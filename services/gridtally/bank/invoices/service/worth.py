"""Says what hours that are not yet used would cost."""

from decimal import Decimal

from gridtally.bank.invoices.rules.unbilled import MonthToBill, Source
from gridtally.ledger.journal.policy import Policy
from gridtally.values.days import month_text
from gridtally.values.money import cost


def worth_of_hours(policy: Policy, project: str, category: str, millis: int, day: int) -> dict[str, Decimal]:
    """Returns the cost by currency at the project's sites. Of several prices, it takes the highest."""
    month = MonthToBill(policy, month_text(day), ())
    homes = [name for name, site in policy.sites.items() if project in site.projects] or policy.sites
    offers = [month.terms(Source(site, project, category, "", ""), day) for site in homes]
    prices = sorted((Decimal(terms.price), terms.currency) for terms in offers if terms.price)
    return {currency: cost(millis, price) for price, currency in prices}
