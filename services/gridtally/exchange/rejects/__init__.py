"""Listing, retrying and dismissing the records that were set aside."""
