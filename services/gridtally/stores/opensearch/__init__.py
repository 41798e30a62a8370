"""The streaming store."""

from gridtally.stores.opensearch.store import OpenSearchStore

__all__ = ["OpenSearchStore"]
