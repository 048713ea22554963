"""The routes under /v1, one module to a subject."""
