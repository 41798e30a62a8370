"""Publishes documents for OpenSearch Dashboards, and defines and installs the dashboards that show them."""
