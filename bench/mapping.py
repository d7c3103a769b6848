"""How many records a second one core maps: `python -m bench.mapping [--small]`."""

import sys
import time

from bothways.mapping import compile_mapping

GOAL = 50_000
STEPS = [
    {"rename": {"TITLE": "cm:title", "SIGNED": "acme:signed", "PAGES": "acme:pages"}},
    {"convert": {"field": "acme:signed", "to": "date"}},
    {"convert": {"field": "acme:pages", "to": "integer"}},
    {"lookup": {"field": "STATUS", "table": {"A": "Active", "C": "Closed"}}},
    {"split": {"field": "TAGS", "by": ";"}},
]


def main() -> None:
    mapping = compile_mapping(STEPS, both_ways=True)
    records = [
        {
            "ID": n,
            "TITLE": f"No. {n}",
            "SIGNED": f"{1950 + n % 70}-04-23",
            "PAGES": str(n),
            "STATUS": "A",
            "TAGS": "a;b",
        }
        for n in range(20_000 if "--small" in sys.argv else 500_000)
    ]
    for name, run in (("forward", mapping.forward), ("backward", mapping.backward)):
        start = time.process_time()
        records = [run(record) for record in records]
        rate = len(records) / (time.process_time() - start)
        print(f"mapping {name}: {rate:,.0f} records/s; goal {GOAL:,}; {len(STEPS)} steps on 6 fields, by CPU time")


if __name__ == "__main__":
    main()
