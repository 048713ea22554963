"""HTTP: requests built from arguments, and the one pool that sends them."""
