"""This package keeps the books of the streaming mode."""

from gridtally.stores.opensearch.store import OpenSearchStore

__all__ = ["OpenSearchStore"]
