"""The shape of `reach.yaml`, one module to a section."""
