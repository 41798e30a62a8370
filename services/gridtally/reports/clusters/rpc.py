"""The RPCs behind the portal's Cluster page."""

from gridtally.api.routing import AUDITORS, Route
from gridtally.reports.clusters.service import get_cluster_load, get_job_profiles, get_pipeline

ROUTES = {
    "GetClusterLoad": Route(get_cluster_load, AUDITORS),
    "GetJobProfiles": Route(get_job_profiles, AUDITORS),
    "GetPipeline": Route(get_pipeline, AUDITORS),
}
