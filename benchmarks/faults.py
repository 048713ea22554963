"""The retail tasks under faults and SIGKILL, judged by the service's journal. See docs/guarantees.md.

python -m benchmarks.faults ../shared/data/tau_retail [--fastmcp PYTHON]
"""

import argparse
import asyncio
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from examples.retail.judge import VIOLATIONS
from examples.retail.killable import Killable, hosting
from examples.retail.rehearsal import HELP, rehearse, settings
from examples.retail.tasks import Retail

KILLS = 5
STAGGER_S = 4
COLUMNS = (
    "writes",
    *VIOLATIONS,
    "left unknown",
    "tasks right",
    "tasks",
    "kills",
    "cut off by a kill",
    "faulted",
    "requests",
)


async def measure(retail, port, help, options):
    turns = asyncio.Semaphore(options.at_once)

    async def one(seed):
        # A run is busiest as it starts. Starting together would starve the proxies, which share this process.
        await asyncio.sleep(STAGGER_S * seed)
        async with turns:
            with TemporaryDirectory() as folder:

                def start(url):
                    return Killable(port, settings(url, Path(folder, "state.db"), help))

                return await rehearse(retail, retail.tasks, start, seed=seed, kills=KILLS)

    return await asyncio.gather(*map(one, range(1, options.seeds + 1)))


def print_row(label, runs):
    counts = sum((run.counts for run in runs), Counter())
    print("|", " | ".join([label, *(f"{counts[column]:,}" for column in COLUMNS)]), "|", flush=True)


async def main(options):
    retail, broken = Retail(options.data), []
    print("| |", " | ".join(COLUMNS), "|\n" + "|---" * (len(COLUMNS) + 1) + "|")
    async with hosting("reach") as port:
        for help in options.only:
            runs = await measure(retail, port, help, options)
            print_row(f"Agent-Reach, {help}", runs)
            for seed, run in enumerate(runs, 1):
                broken += [f"{help}, seed {seed}, {line}" for line in run.violations]
                if help != "none" and run.counts["tasks right"] < run.counts["tasks"]:
                    broken.append(f"{help}, seed {seed}, not every task ended right: {run.unfinished[:1]}")
    if options.fastmcp:
        async with hosting("fastmcp", options.fastmcp) as port:
            print_row("FastMCP", await measure(retail, port, "none", options))
    return "\n".join(broken) or None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with db.json and tasks.json")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument(
        "--at-once", type=int, default=5, help="seeds that run side by side; a run mostly waits"
    )
    parser.add_argument("--only", nargs="*", choices=HELP, default=list(HELP), help="what the backend offers")
    parser.add_argument("--fastmcp", metavar="PYTHON", help="the interpreter of an environment with fastmcp")
    sys.exit(asyncio.run(main(parser.parse_args())))
