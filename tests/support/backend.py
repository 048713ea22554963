"""A handler whose behaviour a test scripts, and ways to wait for what it does."""

import asyncio

from agent_reach.model.errors import Fault, FaultKind

HANG = "hang"


def down():
    """The request never left."""
    return Fault(FaultKind.UNREACHABLE, "refused", sent=False)


def lost():
    """The request left, and no answer came."""
    return Fault(FaultKind.UNREACHABLE, "reset")


class Backend:
    """Plays `script`, a step to a call, and then `then`. A step is a value, an error's factory or HANG."""

    def __init__(self, *script, then=None):
        self.script = list(script)
        self.then = {"ok": True} if then is None else then
        self.calls = []
        self.release = asyncio.Event()

    async def __call__(self, **arguments):
        self.calls.append(arguments)
        step = self.script.pop(0) if self.script else self.then
        if step == HANG:
            await self.release.wait()
            return {"ok": True}
        if callable(step):
            raise step()
        return step


def add(reach, name, backend=None, **manifest):
    """Register a scripted capability: a read unless the manifest says otherwise."""
    backend = backend or Backend()
    reach.register({"name": name, "description": name, "access_level": "read"} | manifest, backend)
    return backend


def add_write(reach, name, backend=None, **manifest):
    return add(reach, name, backend, access_level="write", **manifest)


async def until(condition):
    """Wait for another thread or process. The test's own time limit ends a wait that never does."""
    while not await _holds(condition):
        await asyncio.sleep(0.005)


async def _holds(condition):
    value = condition()
    return await value if asyncio.iscoroutine(value) else value


async def trace_of(reach, result):
    await reach.runtime.recorder.flush()
    return await reach.runtime.recorder.store.get(result.trace_id)
