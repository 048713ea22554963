"""Identifiers that cannot be guessed and that sort by time, which keeps index inserts cheap."""

from os import urandom
from time import time_ns


def new_id() -> str:
    """About the millisecond, then 80 random bits. At 32 hexadecimal digits it is also a W3C trace id."""
    return f"{time_ns() >> 20:012x}{urandom(10).hex()}"
