"""The whole model of `settings.yaml`, with every feature's sections."""

from gridtally.app.startup import settings_model

Settings = settings_model()
