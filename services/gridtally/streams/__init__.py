"""In streaming mode, usage reaches the books through Kafka topics and Faust agents."""
