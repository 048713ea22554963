"""What happened: traces, and the ways to read them."""
