"""The real worker, on whichever indices the file `pointer` names at the moment."""

import functools
import sys
from pathlib import Path

from gridtally.app.startup import open_books
from gridtally.settings.servers import KafkaSettings
from gridtally.stores.opensearch.store import OpenSearchStore
from gridtally.streams.worker import run_worker

kafka, url, pointer = sys.argv[1:]


@functools.lru_cache(maxsize=1)
def books_of(prefix):
    return open_books(OpenSearchStore(url, prefix))


class CurrentBooks:
    def __getattr__(self, name):
        return getattr(books_of(Path(pointer).read_text()), name)


run_worker(CurrentBooks(), KafkaSettings.model_validate_json(kafka))
