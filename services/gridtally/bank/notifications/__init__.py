"""Sending alerts by e-mail, to web hooks and to Kafka."""
