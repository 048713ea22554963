"""The credentials that are presented to upstreams."""
