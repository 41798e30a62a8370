"""Runs the Docker files with podman, on images that stand in for the published ones."""
