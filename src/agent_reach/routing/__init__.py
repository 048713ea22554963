"""Choosing a capability for a request with no model."""
