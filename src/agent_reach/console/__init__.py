"""The web console. It holds no logic of its own, and no JavaScript."""
