"""Changing the catalogue while it is being served."""
