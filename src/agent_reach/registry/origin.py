"""Where a value came from. Its line is worked out only when a message needs it."""

import sys
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from agent_reach.model.errors import Place, Problem
from agent_reach.registry.documents import Document

_PACKAGE = str(Path(__file__).parent.parent)


@dataclass(frozen=True, slots=True)
class Origin:
    within: Document | Place
    keys: tuple[str | int, ...] = ()

    def at(self, *keys: str | int) -> "Origin":
        return Origin(self.within, (*self.keys, *keys))

    @property
    def place(self) -> Place:
        return self.within if isinstance(self.within, Place) else self.within.place(*self.keys)

    def problem(self, message: str, remedy: str) -> Problem:
        return Problem(message, remedy, self.place)


def users_frame() -> FrameType:
    """The innermost caller outside this package."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return frame


def users_code() -> Origin:
    frame = users_frame()
    return Origin(Place(frame.f_code.co_filename, frame.f_lineno))
