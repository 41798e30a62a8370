"""Runs Kafka, OpenSearch and the services on one host."""
