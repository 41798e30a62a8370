"""Jobs to and from other accounting systems: APEL, Gratia, AUDITOR, CSV and Parquet."""
