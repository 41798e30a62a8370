"""ElasticService."""

from gridtally.api.routes import MEMBERS, OPERATORS, Route
from gridtally.books import campaigns, elastic

ROUTES = {
    "SizeJob": Route(elastic.size_job, MEMBERS, reads_charges=True),
    "SetCampaign": Route(campaigns.set_campaign, OPERATORS | {"leader"}),
    "ReportEvents": Route(campaigns.report_events, MEMBERS - {"auditor"}),
    "ListCampaigns": Route(campaigns.list_campaigns, MEMBERS, reads_charges=True),
}
