"""The real worker, on whichever indices the file `pointer` names at the moment."""

import functools
import sys
from pathlib import Path

from gridtally.books.books import Books
from gridtally.settings import KafkaSettings
from gridtally.stores.opensearch import OpenSearchStore
from gridtally.streams.worker import run_worker

kafka, url, pointer = sys.argv[1:]


@functools.lru_cache(maxsize=1)
def books_of(prefix):
    return Books(OpenSearchStore(url, prefix))


class CurrentBooks:
    def __getattr__(self, name):
        return getattr(books_of(Path(pointer).read_text()), name)


run_worker(CurrentBooks(), KafkaSettings.model_validate_json(kafka))
