"""The contract between the call path and a backend."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from agent_reach.call import Call
from agent_reach.model.jobs import Accepted
from agent_reach.model.json import Json
from agent_reach.model.result import Attachment
from agent_reach.model.secrets import Secrets


@dataclass(slots=True)
class Reply:
    data: Json = None
    """Made of JSON types alone, and shared with nothing else."""
    attachments: tuple[Attachment, ...] = ()
    accepted: Accepted | None = None
    partial: bool = False
    """The answer was cut off at the size limit."""

    def scrub(self, secrets: Secrets) -> None:
        self.data = secrets.scrub_json(self.data)
        if self.attachments and secrets:
            self.attachments = tuple(_scrubbed(each, secrets) for each in self.attachments)


def _scrubbed(attachment: Attachment, secrets: Secrets) -> Attachment:
    # Latin-1 gives every byte back as it was.
    content = secrets.scrub(attachment.content.decode("latin-1")).encode("latin-1")
    return Attachment(attachment.media_type, content, attachment.name and secrets.scrub(attachment.name))


class Executor(Protocol):
    """Carries out one capability. Timeouts, retries and slots are the caller's business."""

    interruptible: bool
    """Whether cancelling stops the work. If not, it keeps its slot and may still answer late."""

    async def __call__(self, call: Call) -> Reply:
        """Send `call.arguments` at most once. Raises `Refusal`, `Denied` or `Fault`."""


class Reservation(Executor, Protocol):
    """Called in place of the executor that gave it."""

    def release(self) -> None:
        """Always called, once."""


@runtime_checkable
class Reserving(Protocol):
    """An executor that needs a process or a connection first. That wait is not part of an attempt."""

    async def reserve(self, call: Call) -> Reservation:
        """Has its own time limit and sends nothing. Raises `Denied` or an unsent `Fault`."""
