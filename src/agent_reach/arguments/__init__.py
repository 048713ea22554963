"""Parsing, repair, binding and validation of what a model sends as arguments."""
