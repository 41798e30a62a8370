"""How usage comes in and goes out: imports, probes, other installations and other systems."""
