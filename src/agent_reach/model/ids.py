"""Identifiers that cannot be guessed and that sort by time, which keeps index inserts cheap."""

from secrets import token_hex
from time import time


def new_id() -> str:
    """32 hexadecimal digits, so it is also a valid W3C trace id."""
    return f"{int(time()):08x}{token_hex(12)}"
