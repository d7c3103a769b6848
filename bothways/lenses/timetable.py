"""When a route may work."""

from datetime import UTC, datetime, time, timedelta

from cronsim import CronSim

from bothways.lenses.settings import LensRules, minutes_of


class Timetable:
    """Times are epoch seconds."""

    def __init__(self, rules: LensRules) -> None:
        self.schedule, self._zone = rules.schedule, rules.zone or UTC
        self._windows = [minutes_of(window) for window in rules.window]

    def opens(self, now: float) -> float:
        """The first moment from now on that is inside a window."""
        if not self._windows:
            return now
        midnight = datetime.combine(datetime.fromtimestamp(now, self._zone), time(), self._zone)
        spans = [
            # Adding to a local time follows the wall clock, also on the days when that changes.
            [
                (midnight + timedelta(day, minutes=minutes)).timestamp()
                for minutes in (opens, shuts + 1440 * (shuts < opens))
            ]
            for day in (-1, 0, 1, 2)
            for opens, shuts in self._windows
        ]
        return min(max(start, now) for start, end in spans if max(start, now) < end)

    def due(self, last: float) -> float:
        """When the run after one that ended at `last` is to start."""
        if self.schedule is None:
            return last
        return next(CronSim(self.schedule, datetime.fromtimestamp(last, self._zone))).timestamp()

    def clock_time(self, moment: float) -> str:
        return f"{datetime.fromtimestamp(moment, self._zone):%Y-%m-%d %H:%M %Z}"
