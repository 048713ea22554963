"""Systems whose operations are imported as capabilities."""
