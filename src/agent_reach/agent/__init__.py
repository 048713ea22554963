"""Multi-step tasks: their limits, the loop that runs them, and what keeps their history short."""
