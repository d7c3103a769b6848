"""The figures of a route between two Alfresco repositories, some beside Apache Camel.

    python -m bench.sync [ROW...] [--small | --size SHARE] [--servers URL URL]

Each row runs the real commands, start-up included, on fresh simulators, and ends with `bothways verify`.
"""

import argparse
import random
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from bench import trees
from bench.camel import camel
from bench.rig import BOTHWAYS, CONNECTIONS, FAR_MS, ROUND_TRIP, cpu_seconds, new_rig, report

KB20 = 20_000
SAMPLE, WARM_UP = 30, 1500
FAR = f"{FAR_MS} ms away"


class Rows:
    def __init__(self, size, servers, target_pids):
        self._size, self._servers, self._target_pids = size, servers, target_pids

    def _of(self, full):
        return max(1, round(full * self._size))

    def _rig(self):
        return new_rig(self._servers, self._target_pids)

    def first(self):
        """A short first sync to a far target, start-up and all."""
        count = self._of(2000)
        with self._rig() as rig:
            trees.load(rig.source, tree := trees.even(count, KB20))
            with rig.target.far():
                cost = rig.sync()
            rig.verify(tree.nodes)
        source, target = (load.requests / count for load in cost.loads)
        report(f"first: {count / cost.seconds:.0f} documents a second", "300", f"{count:,} of 20 KB, {FAR}; {cost}")
        report(f"first: {source:.2f} and {target:.2f} requests a document", "1.2 and 0.2", "source and target")

    def camel(self, versioned=False):
        """A first sync to a far target, beside Camel tuned and one node at a time."""
        name, count = "versioned" if versioned else "camel", self._of(10_000)
        with self._rig() as rig, camel() as peer:

            def loaded(folder, tree):
                since = int(time.time() * 1000)
                trees.load(rig.source, tree, folder, versioned)
                return folder, rig.target.folder(f"camel-{folder}"), since, len(tree.documents), versioned

            peer.copy(rig, *loaded("warm", trees.mixed(min(WARM_UP, count))))
            main, sample = loaded("main", tree := trees.mixed(count)), loaded("sample", few := trees.mixed(SAMPLE))
            rig.configure("main", "bothways")
            with rig.target.far():
                tuned, _ = peer.copy(rig, *main)
                _, single = peer.copy(rig, *sample, consumers=1)
                ours = rig.sync()
            rig.verify(tree.nodes)
            for folder, copied in (("main", tree), ("sample", few)):
                rig.configure(folder, f"camel-{folder}")
                rig.verify(copied.nodes)
        rate, bound = count / ours.seconds, CONNECTIONS / ROUND_TRIP
        print(f"{name}: Bothways, {rate:.0f} documents a second; {count:,} of mixed sizes, {FAR}; {ours}")
        print(f"{name}: Camel tuned, {count / tuned.seconds:.0f} a second, against a bound of {bound:.0f}; {tuned}")
        report(f"{name}: {tuned.seconds / ours.seconds:.2f} times Camel tuned", "2" if self._servers else "3", "")
        method = f"{SAMPLE / single:.1f} a second on a sample of {SAMPLE}, copying alone"
        report(f"{name}: {rate * single / SAMPLE:.0f} times Camel one at a time", "100", method)
        report(f"{name}: {ours.cpu / count * 1000:.2f} ms of our CPU a document", "1", "the whole process")
        if self._target_pids:
            report(f"{name}: {ours.loads[1].cpu / tuned.loads[1].cpu:.2f} of Camel's CPU at the target", "0.5", "")

    def versioned(self):
        """As `camel`, each document with a version."""
        self.camel(versioned=True)

    def far_source(self):
        """A first sync from a far source."""
        count = self._of(10_000)
        with self._rig() as rig:
            trees.load(rig.source, tree := trees.mixed(count))
            with rig.source.far():
                cost = rig.sync()
            rig.verify(tree.nodes)
        bound = count * ROUND_TRIP / CONNECTIONS
        report(f"far-source: {cost.seconds / bound:.2f} times the bound", "1.1", f"{count:,} of mixed sizes; {cost}")

    def properties(self):
        """Property edits to a far target."""
        self._edits("properties", self._of(10_000), {"properties": {"cm:title": "Edited"}})

    def permissions(self):
        """Permission edits to a far target."""
        entry = {"authorityId": "GROUP_EVERYONE", "name": "Consumer", "accessStatus": "ALLOWED"}
        body = {"permissions": {"isInheritanceEnabled": False, "locallySet": [entry]}}
        self._edits("permissions", self._of(2000), body)

    def _edits(self, name, count, body):
        with self._rig() as rig, ThreadPoolExecutor(4) as pool:
            trees.load(rig.source, tree := trees.even(count, 1000))
            rig.sync()
            ids = [entry["id"] for _, entry in rig.source.entries() if entry["isFile"]]
            list(pool.map(lambda id: rig.source.call("PUT", f"/nodes/{id}", json=body), ids))
            with rig.target.far():
                cost = rig.sync()
            rig.verify(tree.nodes, content=False)
        downloads, requests = sum(load.downloads for load in cost.loads), cost.loads[1].requests / count
        report(f"{name}: {requests:.2f} requests an edit, {downloads} downloads", "3.1 and 0", f"{count:,}; {cost}")
        bound = 3.1 * count * ROUND_TRIP / CONNECTIONS
        report(f"{name}: {cost.seconds / bound:.2f} times the bound", "1.15", f"3.1 requests an edit, {FAR}")

    def latency(self):
        """How soon an edit shows on the other side, at rest and during a first sync; then the cost of idling."""
        count, large = max(20, self._of(200)), trees.mixed(self._of(10_000))
        with self._rig() as rig:
            trees.load(rig.source, tree := trees.even(2 * count, 1000))
            trees.load(rig.source, large, "../large")
            rig.sync()
            paths = [path for path, _ in tree.documents]
            with rig.target.far(), rig.running() as process:
                _delays(rig, paths[:1], "start")
                _report_delays("at rest", "1.5", _delays(rig, paths[:count], "Edited"))
                rig.source.move("../large", "large")
                # The last of the edits is made about when the first sync should end.
                pause = len(large.documents) / 800 / count
                _report_delays("in a first sync", "3", _delays(rig, paths[count:], "Edited", pause))
                _await_quiet(rig)
                with rig.measured() as cost:
                    cpu = cpu_seconds(process)
                    time.sleep(max(5, self._of(20)))
                    cpu = cpu_seconds(process) - cpu
            rig.verify(tree.nodes + 1 + large.nodes, content=False)
        requests = max(load.requests for load in cost.loads) / cost.seconds
        size = sum(load.bytes for load in cost.loads) / sum(load.requests for load in cost.loads)
        report(f"idle: {requests:.1f} requests a second", "4", f"the busier system; {size:,.0f} bytes each")
        report(f"idle: {cpu / cost.seconds:.1%} of a core", "2%", f"over {cost.seconds:.0f} s, after that first sync")

    def flat(self):
        """Ten times the documents in one folder; then a rename and a move of that folder."""
        self._scaling("flat", lambda count: trees.even(count, 100, count), then=_rename_and_move)

    def deep(self):
        """Ten times the nodes in a deep tree."""
        self._scaling("deep", lambda count: trees.deep(count, 100))

    def _scaling(self, name, shape, then=None):
        counts, costs = (self._of(10_000), self._of(100_000)), []
        for count in counts:
            with self._rig() as rig:
                trees.load(rig.source, tree := shape(count))
                costs.append(rig.sync())
                rig.verify(tree.nodes + (then(rig, count) if then and len(costs) == 2 else 0), content=False)
        small, large = costs
        method = f"{counts[0]:,} nodes in {small.seconds:.1f} s; {counts[1]:,} in {large}"
        report(f"{name}: {large.seconds / small.seconds:.1f} times the time", "11", method)
        report(f"{name}: {small.mib} and {large.mib} MiB", "flat", "the most that the process held")

    def large(self):
        """One very large file."""
        mebibytes, block = self._of(2048), random.Random(0).randbytes(1 << 20)
        with self._rig() as rig:
            rig.source.file("large.bin", b"")
            rig.source.write("large.bin", (block for _ in range(mebibytes)))
            cost = rig.sync()
            rig.verify(1)
        report(f"large: {cost.mib} MiB of memory", "250", f"one file of {mebibytes:,} MiB; {cost}")

    def help(self):
        """`bothways --help`."""
        times = []
        for _ in range(11):
            start = time.perf_counter()
            subprocess.run([*BOTHWAYS, "--help"], check=True, capture_output=True)
            times.append(time.perf_counter() - start)
        report(f"help: {statistics.median(times) * 1000:.0f} ms", "150", "the median of 11")


def _delays(rig, paths, title, pause=0.1):
    """Edit each, on the two sides in turn. Gives the seconds until its counterpart changed, by the servers' clocks."""
    sides = [(rig.source, rig.target), (rig.target, rig.source)]
    edits = [(*sides[number % 2], path) for number, path in enumerate(paths)]

    def edit(number):
        here, _, path = edits[number]
        time.sleep(max(0, start + number * pause - time.monotonic()))
        return _modified(here.call("PUT", f"/nodes/{here.id(path)}", json={"properties": {"cm:title": title}}))

    def arrival(number):
        _, there, path = edits[number]
        while (entry := there.node(path)).get("properties", {}).get("cm:title") != title:
            if time.monotonic() > start + 600:
                raise SystemExit(f"the edit of {path} has not arrived, so there is no figure")
            time.sleep(0.5)
        return _modified(entry)

    with ThreadPoolExecutor(16) as pool:
        start = time.monotonic()
        made = list(pool.map(edit, range(len(edits))))
        return [then - first for first, then in zip(made, pool.map(arrival, range(len(edits))), strict=True)]


def _modified(entry):
    return datetime.fromisoformat(entry["modifiedAt"]).timestamp()


def _report_delays(when, goal, delays):
    worst = statistics.quantiles(delays, n=100, method="inclusive")[-1]
    method = f"{len(delays)} edits, half on each side, one side {FAR}; median {statistics.median(delays):.2f} s"
    report(f"latency {when}: {worst:.2f} s at the 99th percentile", goal, method)


def _await_quiet(rig):
    before = None
    while (writes := rig.target.writes()) != before:
        before = writes
        time.sleep(7)  # longer than a poll looks back


def _rename_and_move(rig, count):
    """Gives the number of nodes that it adds."""
    rig.source.folder("elsewhere")
    rig.sync()
    for what, old, new in (("rename", "f0", "renamed"), ("move", "renamed", "elsewhere/renamed")):
        rig.source.move(old, new)
        before = rig.target.writes()
        cost = rig.sync()
        report(f"{what}: {rig.target.writes() - before} write", "1", f"a folder of {count:,} documents; {cost}")
    return 1


def main():
    rows = {name.replace("_", "-"): row for name, row in vars(Rows).items() if not name.startswith("_")}
    listed = "rows:\n" + "\n".join(f"  {name:13}{row.__doc__}" for name, row in rows.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=listed, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="by default, all")
    parser.add_argument(
        "--size", type=float, default=1, metavar="SHARE", help="of the full size; 10 scales to a million"
    )
    parser.add_argument("--small", dest="size", action="store_const", const=0.02, help="to try the benchmark itself")
    login = "real source and target; set BOTHWAYS_TEST_ALFRESCO_USER, _PASSWORD and _SECRET"
    parser.add_argument("--servers", nargs=2, metavar="URL", help=login)
    parser.add_argument("--target-pids", nargs="+", default=(), metavar="PID", help="a local target's, for its CPU")
    options = parser.parse_args()
    if unknown := set(options.rows) - rows.keys():
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(rows)}")
    for name in options.rows or rows:
        rows[name](Rows(options.size, options.servers, options.target_pids))


if __name__ == "__main__":
    main()
