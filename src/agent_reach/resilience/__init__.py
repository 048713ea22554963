"""Surviving backends that fail, and never doing a write twice."""
