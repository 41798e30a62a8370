"""Operators may apply and preview site files, and members of any project may list the sites."""

from gridtally.api.routing import MEMBERS, OPERATORS, Route
from gridtally.bank.site_files.service import apply_site, list_sites, preview_change

ROUTES = {
    "ApplySite": Route(apply_site, OPERATORS),
    "PreviewChange": Route(preview_change, OPERATORS, reads_charges=True),
    "ListSites": Route(list_sites, MEMBERS),
}
