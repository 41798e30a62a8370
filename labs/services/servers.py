"""Runs Kafka and OpenSearch inside the machine, and writes Gridtally's settings for them to a file."""

import json
import signal
import sys
from pathlib import Path

from tests.servers import Kafka, OpenSearch

if __name__ == "__main__":
    with Kafka(Path("/srv/kafka")) as broker, OpenSearch(Path("/srv/opensearch")) as node:
        settings = {"kafka": {"bootstrap": broker.address, "partitions": 2}, "opensearch": {"url": node.url}}
        Path(sys.argv[1]).write_text(json.dumps(settings))
        signal.pause()
