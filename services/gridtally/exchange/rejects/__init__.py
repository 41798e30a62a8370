"""Lists, retries and dismisses the records that were set aside."""
