"""OpenSearch Dashboards: the documents that it reads, the objects that show them, and their import."""
