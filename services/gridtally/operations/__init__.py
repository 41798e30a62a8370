"""Running an installation: servers, backups, upgrades, monitoring and the demo."""
