"""The monitor's last look, for Prometheus. No label holds anything from a repository."""

from collections.abc import Callable, Iterator

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from bothways.console.monitor import Monitor
from bothways.operations.status import Health, RouteStatus

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
PER_ROUTE: dict[str, tuple[str, Callable[[RouteStatus], float | None]]] = {
    "lag_seconds": ("Since both sides were last read to their end.", lambda route: route.lag),
    "queued_events": ("Events accepted and not yet finished.", lambda route: route.queued),
    "busy_nodes": ("Nodes that will finish by themselves, soon.", lambda route: route.busy),
    "waiting_nodes": ("Nodes that wait for a lock, a node or a system.", lambda route: route.waiting + route.offline),
    "parked_nodes": ("Nodes that failed, and wait for a retry.", lambda route: route.parked),
    "conflicts": ("Conflicts settled by rule, and not yet reviewed.", lambda route: route.conflicts),
    "held_deletes": ("Deletes that wait for approval.", lambda route: sum(held.nodes for held in route.held)),
}


class _Collector:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def collect(self) -> Iterator[Metric]:
        monitor = self._monitor
        for name, meaning, value in (
            ("ready", "1 if the routes are being run, and their tables can be read.", monitor.ready),
            ("workers", "Processes that run the routes.", len(monitor.activity.processes)),
            ("config_valid", "0 if the config on disk was refused, and an earlier one runs.", not monitor.faults),
            ("last_look_timestamp_seconds", "When the figures of the routes were read.", monitor.looked),
        ):
            yield GaugeMetricFamily(f"bothways_{name}", meaning, value)

        state = GaugeMetricFamily("bothways_route_state", "1 for the state that it is in.", labels=["route", "state"])
        for status in monitor.statuses:
            for health in Health:
                state.add_metric([status.route, health.replace(" ", "_")], health is status.health)
        yield state

        for name, (meaning, read) in PER_ROUTE.items():
            gauge = GaugeMetricFamily(f"bothways_{name}", meaning, labels=["route"])
            for status in monitor.statuses:
                if (figure := read(status)) is not None:
                    gauge.add_metric([status.route], figure)
            yield gauge

        changed = CounterMetricFamily("bothways_nodes_changed", "Nodes written to.", labels=["route", "side", "system"])
        for route in monitor.routes:
            for side, end in enumerate(route.ends):
                if end.writable:
                    count = monitor.activity.changed[route.name, side]
                    changed.add_metric([route.name, str(side), end.system.name], count)
        yield changed


def exposition(monitor: Monitor) -> bytes:
    return generate_latest(_Collector(monitor))
