"""Slows the locator when it cannot keep up, so that its positions get fewer and not later."""

_JUDGE_EVERY_S = 0.25
# Larger batches are cheaper, so a full loop alone is no overload. Ticks that grow this long are.
_SLOW_TICK_S, _QUICK_TICK_S = 0.016, 0.011
_SLOWER, _FASTER = 0.85, 1.05
_LEAST_PACE = 1 / 6


class Governor:
    """`pace` is the share of the full rate that keeps ticks short. `load` is the share of the time spent working."""

    def __init__(self) -> None:
        self.pace, self.load = 1.0, 0.0
        self._work_s: list[float] = []
        self._since_s: float | None = None

    def note(self, work_s: float, now_s: float) -> None:
        """Count one tick's work."""
        self._work_s.append(work_s)
        self._since_s = now_s - work_s if self._since_s is None else self._since_s
        if now_s - self._since_s < _JUDGE_EVERY_S:
            return
        self.load = min(sum(self._work_s) / (now_s - self._since_s), 1.0)
        # The median passes over a single long tick, as when a model takes over.
        usual_s = sorted(self._work_s)[(len(self._work_s) - 1) // 2]
        if usual_s > _SLOW_TICK_S:
            self.pace = max(self.pace * _SLOWER * min(1.0, 2 * _SLOW_TICK_S / usual_s) ** 0.5, _LEAST_PACE)
        elif usual_s < _QUICK_TICK_S:
            self.pace = min(self.pace * _FASTER, 1.0)
        self._work_s, self._since_s = [], now_s
