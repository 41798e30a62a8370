"""The streaming transport: Kafka topics and Faust agents."""
