"""The circuit breaker of one endpoint."""

from collections import deque
from collections.abc import Callable

from agent_reach.config.resilience import Resilience


class Breaker:
    """Times are on `Clock.monotonic`. While it is open, one real call at a time is let through as a trial."""

    def __init__(self, settings: Resilience, moved: Callable[[], None]) -> None:
        self._moved = moved
        self._settings = settings
        self._seconds: deque[list[int]] = deque()
        """[second, calls, faults], oldest first."""
        self._run = 0
        self.retry_at: float | None = None
        """None while it is closed."""

    def wait_s(self, now: float) -> float:
        return 0.0 if self.retry_at is None else max(self.retry_at - now, 0.0)

    def open(self, now: float) -> None:
        """Also called as a trial starts, so that one which hangs or is cancelled blocks nothing."""
        self.retry_from(now + self._settings.breaker_retry_ms / 1000)

    def retry_from(self, moment: float) -> None:
        self.retry_at = moment
        self._moved()

    def close(self) -> None:
        self.reset()
        self._moved()

    def reset(self) -> None:
        self.retry_at = None
        self._run = 0
        self._seconds.clear()

    def record(self, now: float, *, fault: bool) -> None:
        """Count a call that ended while the breaker was closed."""
        seconds, second = self._seconds, int(now)
        if not seconds or seconds[-1][0] != second:
            seconds.append([second, 0, 0])
            while seconds[0][0] < second - self._settings.breaker_window_ms / 1000:
                seconds.popleft()
        seconds[-1][1] += 1
        if not fault:
            self._run = 0
            return
        seconds[-1][2] += 1
        self._run += 1
        calls, faults = sum(each[1] for each in seconds), sum(each[2] for each in seconds)
        mostly_faults = calls >= self._settings.minimum_volume and faults * 2 > calls
        if mostly_faults or self._run >= self._settings.breaker_run:
            self.open(now)
