#!/usr/bin/env python3
"""Race GPU boosting engines on the same data, settings and card, each in its own process.

    race.py --engines emberboost,xgboost --cases tall,wide --shapes depth6,leaves255

Every engine starts from a column-major matrix of doubles on the host, which is what R holds.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

from cases import CASES, SHAPES, make_case
from memory import MemoryMeter
from peers import PEERS
from runner import EngineError, Job, Runner, new_job
from standings import HEADER, LEGEND, REFERENCE_ROUNDS, REFERENCE_SEED, Standings

HERE = Path(__file__).resolve().parent
COMMANDS = {"emberboost": ["Rscript", str(HERE / "fit.R")]} | {
    peer: [sys.executable, str(HERE / "peers.py"), peer] for peer in PEERS
}
ALL_DATA_BYTES = 20e9


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = text.split(",")
        if not set(names) <= set(known):
            raise argparse.ArgumentTypeError(f"choose from {','.join(known)}")
        return names

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--engines", type=some_of(COMMANDS), default=["emberboost"], help=",".join(COMMANDS))
    parser.add_argument("--cases", type=some_of(CASES), default=list(CASES), help=",".join(CASES))
    parser.add_argument("--shapes", type=some_of(SHAPES), default=list(SHAPES), help=",".join(SHAPES))
    parser.add_argument("--rounds", type=int, default=REFERENCE_ROUNDS)
    parser.add_argument("--seed", type=int, default=REFERENCE_SEED)
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one engine on one case")
    parser.add_argument("--memory", action="store_true", help="sample peak memory during ingest and training")
    parser.add_argument("--device", default="cuda", help="emberboost's device")
    parser.add_argument("--bits", type=int, help="emberboost's gradient_bits, in place of its default")
    parser.add_argument("--data", type=Path, help="keep the generated data in this folder for later races")
    return parser.parse_args()


def make_job(case: str, data: Path, args: argparse.Namespace) -> Job:
    folder = make_case(case, args.seed, data)
    return new_job(case, CASES[case], folder, args.shapes, args.rounds, args.device, args.bits)


def load_all(engine: str, data: Path, args: argparse.Namespace) -> list[Runner]:
    """An idle, loaded process for each case that could be loaded. The largest loads while the others are made."""
    largest_first = sorted(args.cases, key=lambda case: -CASES[case].rows * CASES[case].features)
    runners = {case: Runner(COMMANDS[engine], make_job(case, data, args), args.timeout) for case in largest_first}
    loaded = []
    for case in args.cases:
        try:
            runners[case].wait_for("ready")
            loaded.append(runners[case])
        except EngineError as error:
            print(f"# FAILED {error}", flush=True)
    return loaded


def race(engine: str, data: Path, meter: MemoryMeter | None, args: argparse.Namespace) -> bool:
    """Print one engine's table, and return whether every cell finished."""
    print(f"# {engine}, {args.rounds} rounds, seed {args.seed}\n{HEADER}", flush=True)
    standings = Standings(args.rounds, args.seed)
    for runner in load_all(engine, data, args):
        try:
            if meter:
                print(f"# {runner.job['case']}: {meter.measure(runner.process.pid, runner.train)}")
            else:
                runner.train()
            for result in runner.results():
                print(standings.add(result), flush=True)
        except EngineError as error:
            print(f"# FAILED {error}", flush=True)
    print(standings.summary(), flush=True)
    return len(standings.ratios) == len(args.cases) * len(args.shapes)


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """In memory, where there is room."""
    return tempfile.TemporaryDirectory(dir="/dev/shm" if shutil.disk_usage("/dev/shm").free > ALL_DATA_BYTES else None)


def main() -> int:
    args = parse_arguments()
    meter = MemoryMeter() if args.memory else None
    with scratch_folder() as scratch:
        finished = [race(engine, args.data or Path(scratch), meter, args) for engine in args.engines]
    print(LEGEND)
    return 0 if all(finished) else 1


if __name__ == "__main__":
    sys.exit(main())
