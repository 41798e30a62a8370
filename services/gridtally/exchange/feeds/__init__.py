"""Exchanges jobs with other accounting systems, as APEL, Gratia, AUDITOR, CSV or Parquet."""
