"""The detector's inputs other than the series: the window, the thresholds, and when the service changed."""

from collections.abc import Sequence
from typing import NamedTuple

from rules.domain.thresholds import Thresholds
from rules.domain.window import TimeSpan, Window


class DetectionContext(NamedTuple):
    window: Window
    thresholds: Thresholds
    rollouts: Sequence[TimeSpan] = ()
    """When each release that served was rolling out, oldest first."""
    flag_changes: Sequence[float] = ()
    not_usual: Sequence[TimeSpan] = ()
    """Times to leave out of a reference: those served by a withdrawn release, and long incidents."""

    @property
    def earliest_onset(self) -> float:
        """Before this, only what is `ratio` times worse counts."""
        return self.window.start - self.thresholds.onset_lookback

    def is_usual(self, time: float, step: float) -> bool:
        """Whether the interval that starts at `time` may be part of a reference."""
        return not any(span.since < time + step and time < span.until for span in self.not_usual)

    def rollout_before(self, onset: float, step: float, within: float) -> TimeSpan | None:
        """The latest rollout that was under way at the onset, or had ended at most `within` before."""
        stamped_by = onset + max(step, self.thresholds.clock_skew)
        near = [one for one in self.rollouts if one.since <= stamped_by and onset <= one.until + within]
        return near[-1] if near else None

    def is_at_change(self, onset: float, step: float) -> bool:
        """Whether the onset follows a rollout or a flag change."""
        t = self.thresholds
        flags = (onset - t.flag_window <= at <= onset + max(step, t.clock_skew) for at in self.flag_changes)
        return self.rollout_before(onset, step, t.deployment_window) is not None or any(flags)
