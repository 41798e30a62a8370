"""Use cases for sizing jobs and managing campaigns."""
