"""Reads jobs from HTCondor: from files (`files`) or from a running schedd (`polling`)."""
