"""Tools and messages as each model provider wants them."""
