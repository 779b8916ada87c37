"""The peers as engines for sparse.py:  sparse_peers.py NAME JOB"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from peers import Ingested, lightgbm_like_peer, xgboost_peer
from runner import Job

PEERS: dict[str, Callable[..., Ingested]] = {
    "xgboost": xgboost_peer,
    "xgboost-cpu": partial(xgboost_peer, device="cpu"),
    "lightgbm-cpu": partial(lightgbm_like_peer, "lightgbm", device="cpu"),
}


def read_sparse(folder: Path, part: str, features: int) -> Any:
    """By rows, which is how the peers read a sparse matrix best."""
    from scipy.sparse import csc_matrix

    rows, starts = (np.fromfile(folder / f"{part}_{name}.i32", np.int32) for name in ("rows", "starts"))
    shape = ((folder / f"{part}_y.f64").stat().st_size // 8, features)
    return csc_matrix((np.fromfile(folder / f"{part}_values.f64"), rows, starts), shape).tocsr()


def run(name: str, job: Job) -> None:
    folder, rounds = Path(job["folder"]), job["rounds"]
    x, test = (read_sparse(folder, part, job["features"]) for part in ("train", "test"))
    y = np.fromfile(folder / "train_y.f64")
    input("ready\n")

    PEERS[name](x[:5000, :100], y[:5000], job["classes"])[1](3, 8, 2)  # start the context, load the kernels
    ingest_seconds, fit = PEERS[name](x, y, job["classes"])
    # With so few rounds a fit's set-up would weigh heavily, so the time of a fit of one round is taken off.
    fits = {shape: (fit(*limits, 1), fit(*limits, rounds + 1)) for shape, limits in job["shapes"].items()}
    print("trained", flush=True)

    for shape, ((first, _), (seconds, predict)) in fits.items():
        np.concatenate([[ingest_seconds, seconds - first], predict(test)]).tofile(folder / f"{shape}.f64")


if __name__ == "__main__":
    run(sys.argv[1], json.loads(sys.argv[2]))
