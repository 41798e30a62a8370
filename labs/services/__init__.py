"""Installs Gridtally as the docs say, on a machine that systemd runs."""
