"""Measuring the router on a regression set."""
