"""The models of the site file and the registry, and who belongs to which project."""
