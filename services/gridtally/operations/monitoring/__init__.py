"""Logs, metrics, the Operations page, and OpenSearch Dashboards."""
