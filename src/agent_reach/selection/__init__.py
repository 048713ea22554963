"""Finding the few capabilities that fit a request."""
