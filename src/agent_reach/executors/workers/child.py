"""A child process that is spoken to through its standard streams, and ends together with its descendants.

Waits here are on real time, not on the `Clock`: a process takes as long to die under a fake one.
"""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from agent_reach.executors.workers.pipes import Reader, Writer, in_thread

_HARMLESS = (
    *("HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"),
    *("LD_LIBRARY_PATH", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE"),
    *("APPDATA", "COMSPEC", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE"),
    *("PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP"),
    *("USERNAME", "USERPROFILE", "WINDIR"),
)
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)
_LAST_WORDS_BYTES = 16 * 1024
_SETTLE_S = 0.5


def scrubbed_environment(*also: str) -> dict[str, str]:
    """The variables that programs need in order to run, and those named."""
    return {name: os.environ[name] for name in (*_HARMLESS, *also) if name in os.environ}


def _signal_when_cut(lifeline: int, group: int, number: int) -> None:
    """Have Linux signal the group when our end of this pipe closes, as it does however we die."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # It has died already, or a sandbox lacks the feature.
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -group)
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, number)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


class Child:
    def __init__(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: Path,
        on_stderr: Callable[[bytes], None] | None = None,
        when_orphaned: int = signal.SIGTERM,
    ) -> None:
        """Raises `OSError` or `ValueError` if it cannot be started."""
        # Keeping the reading end of its input lets us count what it never read.
        self._input, to_input = os.pipe()
        self._output, child_output = os.pipe()
        errors, child_errors = os.pipe()
        child_lifeline, self._lifeline = os.pipe()
        try:
            self._popen = subprocess.Popen(
                argv,
                stdin=self._input,
                stdout=child_output,
                stderr=child_errors,
                env=env,
                cwd=cwd,
                start_new_session=True,
                pass_fds=(child_lifeline,) if sys.platform == "linux" else (),
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            _signal_when_cut(child_lifeline, self._popen.pid, when_orphaned)
        except BaseException:
            for fd in (self._input, to_input, self._output, errors, self._lifeline):
                os.close(fd)
            raise
        finally:
            for fd in (child_output, child_errors, child_lifeline):
                os.close(fd)
        self.process = psutil.Process(self._popen.pid)
        self.written_bytes = 0
        self._unread_bytes = 0
        self._on_stderr = on_stderr
        self._stderr = b""
        self._writer = Writer(to_input)
        self._readers = [Reader(errors, self._keep_stderr)]
        self._descendants: list[psutil.Process] = []
        self._leaving = asyncio.Event()
        self._exited = asyncio.Event()
        self._grace_s = 0.0
        self._on_end: Callable[[], None] | None = None
        in_thread(self._popen.wait, self._note_exit)
        self._life = asyncio.create_task(self._live())

    @property
    def running(self) -> bool:
        return not self._leaving.is_set()

    @property
    def taken_bytes(self) -> int:
        """Once it has ended: no input beyond this many bytes was read."""
        return self.written_bytes - self._unread_bytes

    @property
    def stderr(self) -> str:
        """The end of what it wrote there."""
        return self._stderr.decode(errors="replace")

    @property
    def ending(self) -> str:
        code = self._popen.returncode or 0
        return f"exited with status {code}" if code >= 0 else f"was ended by signal {-code}"

    def listen(self, on_output: Callable[[bytes], None], on_end: Callable[[], None]) -> None:
        """`on_end` follows the last output, once the process and its descendants are gone."""
        if not self.running:
            self._life.add_done_callback(lambda _: on_end())
            return
        self._on_end = on_end
        self._readers.append(Reader(self._output, on_output))
        self._readers[-1].ended.add_done_callback(lambda _: self.stop(grace_s=_SETTLE_S))

    def write(self, data: bytes) -> None:
        self.written_bytes += len(data)
        self._writer.write(data)

    def stop(self, *, grace_s: float = 0) -> None:
        """With `grace_s`, it gets that long after its input closes, and again after SIGTERM."""
        if self.running:
            self._grace_s = grace_s
            self._leaving.set()

    async def ended(self) -> None:
        await asyncio.shield(self._life)

    def _keep_stderr(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-_LAST_WORDS_BYTES:]
        if self._on_stderr:
            self._on_stderr(data)

    def _note_exit(self) -> None:
        self._exited.set()
        self._leaving.set()

    async def _live(self) -> None:
        try:
            await self._leaving.wait()
            await self._ask_to_leave()
        finally:
            self._kill()  # Also when the loop is shutting down, and cancels this task.
            os.close(self._lifeline)
        await self._exits_within(10 * _SETTLE_S)
        if self._descendants:
            await asyncio.to_thread(psutil.wait_procs, self._descendants, _SETTLE_S)
        await self._drain()
        if self._on_end:
            self._on_end()

    async def _ask_to_leave(self) -> None:
        if self._exited.is_set():
            return
        # Listed first: once it has gone, nothing ties to it those that left its process group.
        with suppress(psutil.Error):
            self._descendants = self.process.children(recursive=True)
        if self._grace_s:
            self._writer.close()
            if not await self._exits_within(self._grace_s):
                self._signal_group(signal.SIGTERM)
                await self._exits_within(self._grace_s)

    async def _exits_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._exited.wait()
        return self._exited.is_set()

    def _signal_group(self, number: int) -> None:
        if sys.platform == "win32":
            self._popen.kill()
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, number)

    def _kill(self) -> None:
        self._signal_group(KILL)
        for descendant in self._descendants:
            with suppress(psutil.Error):
                descendant.kill()

    async def _drain(self) -> None:
        def count(data: bytes) -> None:
            self._unread_bytes += len(data)

        if self._on_end is None:
            os.close(self._output)
        self._writer.close()
        self._readers.append(Reader(self._input, count))
        await asyncio.wait([reader.ended for reader in self._readers], timeout=_SETTLE_S)
        for reader in self._readers:
            reader.close()
