"""Reads storage readings from CSV, and lists the readings and their gaps."""
