"""Long jobs: calls that answer `running` and end later."""
