"""Where state is kept: SQL for what must last, counters for what may be forgotten."""
