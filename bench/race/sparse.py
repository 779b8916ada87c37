#!/usr/bin/env python3
"""Race on a sparse matrix with 50 entries a row, in which a few common columns decide a binary label.

    sparse.py --engines emberboost,xgboost,xgboost-cpu,lightgbm-cpu

Peers get few rounds and a short time limit, so their losses are comparable with each other's only.
"""

import argparse
import importlib.util
import sys
from pathlib import Path
from typing import Any

import numpy as np

from cases import SHAPES, TEST_ROWS, Case
from memory import MemoryMeter
from race import HERE, scratch_folder, some_of
from runner import EngineError, Runner, new_job
from sparse_peers import PEERS
from standings import REFERENCE_SEED

COMMANDS = {"emberboost": ["Rscript", str(HERE / "sparse.R")]} | {
    peer: [sys.executable, str(HERE / "sparse_peers.py"), peer] for peer in PEERS
}
ENTRIES, TELLING_COLUMNS = 50, 4


def draw(case: Case) -> tuple[Any, Any, Any]:
    """Each row's columns and values, and its label, on the card.

    A row has one entry in each of 50 blocks of columns. Within a block the first columns are the common ones.
    """
    import cupy as cp

    random = cp.random.RandomState(REFERENCE_SEED)
    rows, block = case.rows + TEST_ROWS, case.features // ENTRIES
    places = (block * random.rand(rows, ENTRIES) ** 3).astype(cp.int32)
    columns = places + block * cp.arange(ENTRIES, dtype=cp.int32)
    values = cp.exp(0.5 * random.standard_normal((rows, ENTRIES)))
    effects = random.standard_normal(case.features) * (cp.arange(case.features) % block < TELLING_COLUMNS)
    signal = (effects[columns] * values).sum(1)
    return columns, values, random.rand(rows) < 1 / (1 + cp.exp(signal.mean() - signal))


def write_case(case: Case, folder: Path) -> None:
    """Leave each part column by column, as a dgCMatrix holds it."""
    import cupy as cp

    columns, values, y = draw(case)
    for part, rows in {"train": slice(case.rows), "test": slice(case.rows, None)}.items():
        flat = columns[rows].ravel()
        order = cp.sort(flat.astype(cp.int64) * flat.size + cp.arange(flat.size)) % flat.size
        starts = cp.searchsorted(flat[order], cp.arange(case.features + 1, dtype=cp.int32))
        cp.asnumpy(starts.astype(np.int32)).tofile(folder / f"{part}_starts.i32")
        cp.asnumpy((order // ENTRIES).astype(np.int32)).tofile(folder / f"{part}_rows.i32")
        cp.asnumpy(values[rows].ravel()[order]).tofile(folder / f"{part}_values.f64")
        cp.asnumpy(y[rows].astype(np.float64)).tofile(folder / f"{part}_y.f64")


def race(engine: str, runner: Runner, meter: MemoryMeter | None) -> bool:
    try:
        runner.wait_for("ready")
        if meter:
            print(f"# {engine}: {meter.measure(runner.process.pid, runner.train)}")
        else:
            runner.train()
        for result in runner.results():
            figures = (
                f"{result.ingest_s:9.3f}{result.ms_per_round:13.2f}{runner.job['rounds']:7}{result.test_loss:10.5f}"
            )
            print(f"{engine:14}{result.shape:10}{figures}", flush=True)
    except EngineError as error:
        print(f"# FAILED {engine}, {error}", flush=True)
        return False
    return True


def main() -> int:
    installed = ["emberboost"] + [peer for peer in PEERS if importlib.util.find_spec(peer.removesuffix("-cpu"))]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--engines", type=some_of(COMMANDS), default=installed, help=",".join(COMMANDS))
    parser.add_argument("--shapes", type=some_of(SHAPES), default=["depth6"], help=",".join(SHAPES))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--peer-rounds", type=int, default=5)
    parser.add_argument("--timeout", type=float, default=30, help="seconds for one engine")
    parser.add_argument("--device", default="cuda", help="emberboost's device")
    args = parser.parse_args()

    import cupy

    meter = None if args.device == "cpu" else MemoryMeter()
    case, finished = Case(args.rows, args.columns, 2), {}
    with scratch_folder() as scratch:
        write_case(case, Path(scratch))
        cupy.get_default_memory_pool().free_all_blocks()
        print(f"# {case.rows:,} x {case.features:,}\nengine        shape      ingest_s ms_per_round rounds test_loss")
        for engine in args.engines:
            rounds = args.peer_rounds if engine in PEERS else args.rounds
            job = new_job("sparse", case, Path(scratch), args.shapes, rounds, args.device)
            finished[engine] = race(engine, Runner(COMMANDS[engine], job, args.timeout), meter)
    return 0 if finished.get("emberboost", True) else 1  # a peer that cannot train it is a result


if __name__ == "__main__":
    sys.exit(main())
