#!/usr/bin/env python3
"""Time each feature of features.json on the race's data: beside a plain round, and beside XGBoost on the same card.

    features.py --cases small --features plain,auc,cox --engines emberboost,xgboost

A feature has settings for each engine that offers it, and may change the data: its `response`, the `levels` of the
factors that replace four columns, `max_bins`, `group_rows`, a count of `strata`, `starts` for start times, or the
share of rows that also serve as `validation`.
An engine follows runner.py's protocol, but appends a line to FOLDER/times for each feature: its name, milliseconds a
round, the rounds timed, and the seconds of set-up outside them.
"""

import argparse
import importlib.util
import json
import math
import sys
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cases import CASES, SHAPES, Doubles
from draws import make_case
from race import HERE, scratch_folder, some_of
from runner import Runner, new_job
from standings import REFERENCE_SEED

TABLE: dict[str, Any] = json.loads((HERE / "features.json").read_text())
COMMANDS = {
    "emberboost": ["Rscript", str(HERE / "features.R")],
    "xgboost": [sys.executable, str(HERE / "features_peer.py")],
}
ROUNDS = {"small": 300, "tall": 100}
HEADER = "feature        ms_per_round of_plain set-up_s  xgboost_ms rounds  speed"
LEGEND = """\
# of_plain: over a plain round; speed: times as fast as XGBoost. A name that ends in 3 grows three trees a round.
# Set-up is outside the rounds. XGBoost's first round is left out as well, and it stops early when it is slow."""


class Timing(NamedTuple):
    ms_per_round: float = math.nan
    rounds: float = math.nan
    set_up_s: float = math.nan


def write_responses(folder: Path, rows: int, features: list[dict[str, Any]]) -> None:
    """What the features need besides the case's own files. Each response follows the same signal."""
    x = np.memmap(folder / "train_x.f64", np.float64, "r").reshape(-1, rows)
    random = np.random.default_rng(REFERENCE_SEED)
    number = 2 * np.fromfile(folder / "train_y.f64") - 1 + 0.5 * x[1] - 0.3 * x[2] + 0.5 * random.standard_normal(rows)

    def codes(levels: int) -> Doubles:
        """Bands of a column's values, in an order that means nothing."""
        bands = ((x[TABLE["factor_columns"]] + 3) * (levels / 6)).clip(0, levels - 1).astype(np.int32)
        return np.asarray(np.random.default_rng(levels).permutation(levels)[bands], np.float64)

    responses: dict[str, Callable[[], Doubles]] = {
        "number": lambda: number,
        "count": lambda: np.floor(np.exp(number / 2)),
        "amount": lambda: np.exp(number / 2),
        "time": lambda: np.exp(-number / 2) * np.where(np.arange(rows) % 3, 1, -1),  # negative where censored
        "grade": lambda: np.floor(number + 1).clip(0, 4),
        "class": lambda: np.digitize(number, [-0.7, 0.7]).astype(np.float64),
        "outputs": lambda: np.stack([number, np.abs(number), number * x[5]]),
    }

    def write(name: str) -> None:
        values = responses[name]() if name in responses else codes(int(name.removeprefix("codes")))
        values.tofile(folder / f"{name}.f64")

    names = {f["response"] for f in features if "response" in f} | {
        f"codes{f['levels']}" for f in features if "levels" in f
    }
    with ThreadPoolExecutor() as pool:
        list(pool.map(write, names))


def time_engine(runner: Runner) -> dict[str, Timing]:
    return {name: Timing(*map(float, figures)) for name, *figures in runner.timed_lines()}


def time_case(case: str, data: Path, args: argparse.Namespace) -> bool:
    """Print one case's table, and return whether every feature was timed."""
    folder = make_case(case, CASES[case], REFERENCE_SEED, data, args.device)
    write_responses(folder, CASES[case].rows, [TABLE["features"][name] for name in args.features])
    job = new_job(
        case, CASES[case]._replace(shapes=(args.shape,), rounds=args.rounds or ROUNDS[case]), folder, args.device
    )
    offered = {engine: [name for name in args.features if engine in TABLE["features"][name]] for engine in args.engines}
    times: defaultdict[str, dict[str, Timing]] = defaultdict(dict)
    for engine, names in offered.items():
        times[engine] = time_engine(Runner(COMMANDS[engine] + names, job, args.timeout))

    print(f"# {case}, {args.shape}, {job['rounds']} rounds\n{HEADER}")
    plain = times["emberboost"].get("plain", Timing())
    for name in args.features:
        ours, theirs = (times[engine].get(name, Timing()) for engine in COMMANDS)
        line = (
            f"{name:15}{ours.ms_per_round:12.3f}{ours.ms_per_round / plain.ms_per_round:9.2f}{ours.set_up_s:9.3f}"
            f"{theirs.ms_per_round:12.3f}{theirs.rounds:7.0f}{theirs.ms_per_round / ours.ms_per_round:7.1f}"
        )
        print(line.replace(" nan", "   -"), flush=True)
    return all(len(times[engine]) == len(names) for engine, names in offered.items())


def main() -> int:
    installed = ["emberboost"] + ["xgboost"] * bool(importlib.util.find_spec("xgboost"))
    features = list(TABLE["features"])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--engines", type=some_of(COMMANDS), default=installed, help=",".join(COMMANDS))
    parser.add_argument("--cases", type=some_of(ROUNDS), default=list(ROUNDS), help=",".join(ROUNDS))
    parser.add_argument("--features", type=some_of(features), default=features, help=", ".join(features))
    parser.add_argument("--shape", choices=list(SHAPES), default="depth6")
    parser.add_argument("--rounds", type=int, help=f"by default {ROUNDS}")
    parser.add_argument("--timeout", type=float, default=70, help="seconds for one engine on one case")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--data", type=Path, help="keep the generated data in this folder, as race.py does")
    args = parser.parse_args()
    with scratch_folder(CASES[case] for case in args.cases) as scratch:
        finished = [time_case(case, args.data or Path(scratch), args) for case in args.cases]
    print(LEGEND)
    return 0 if all(finished) else 1


if __name__ == "__main__":
    sys.exit(main())
