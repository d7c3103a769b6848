"""`python -m bothways.simulator`: serve one simulated repository until stopped."""

import argparse
import asyncio
import signal

from . import Simulator, serve


async def _serve_until_stopped(sim: Simulator, port: int) -> None:
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):  # a clean exit removes the temporary files
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    async with serve(sim, port) as url:
        print(url, flush=True)
        await stopped.wait()


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bothways.simulator",
        description="Serve a simulated Alfresco on 127.0.0.1 (admin/admin, tracking secret 'secret').",
    )
    parser.add_argument("--port", type=int, required=True, help="0 takes any free port")
    parser.add_argument("--latency", type=float, default=0, metavar="MS", help="added to every request")
    options = parser.parse_args()
    sim = Simulator()
    sim.faults.latency_ms = options.latency
    try:
        asyncio.run(_serve_until_stopped(sim, options.port))
    except (OSError, OverflowError) as error:
        parser.exit(2, f"Cannot listen on port {options.port}: {error}\n")


if __name__ == "__main__":
    main()
