"""The RPCs that size elastic jobs and manage campaigns."""

from gridtally.api.routing import MEMBERS, OPERATORS, Route
from gridtally.scheduling.elastic.service import campaigns, sizing

ROUTES = {
    "SizeJob": Route(sizing.size_job, MEMBERS, reads_charges=True),
    "SetCampaign": Route(campaigns.set_campaign, OPERATORS | {"leader"}),
    "ReportEvents": Route(campaigns.report_events, MEMBERS - {"auditor"}),
    "ListCampaigns": Route(campaigns.list_campaigns, MEMBERS, reads_charges=True),
}
