"""Serves the RPCs that only read as JSON over HTTP. `openapi.json` is generated from the protos."""
