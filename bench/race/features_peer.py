"""XGBoost as an engine for features.py:  features_peer.py FEATURE... JOB"""

import importlib
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import xgboost as xgb

from features import TABLE
from runner import Job

SECONDS_A_FEATURE = 0.7


class Peer:
    def __init__(self, job: Job) -> None:
        self.job, self.folder = job, Path(job["folder"])
        self.arrays = importlib.import_module("numpy" if job["device"] == "cpu" else "cupy")
        self.rows = (self.folder / "train_y.f64").stat().st_size // 8
        self.x = self.read("train_x")

    def read(self, name: str) -> Any:
        """A file's columns on the device, so that the many matrices are quick to build."""
        columns = self.arrays.asarray(np.fromfile(self.folder / f"{name}.f64")).reshape(-1, self.rows)
        return self.arrays.ascontiguousarray(columns.T, np.float32)

    def matrix(self, feature: dict[str, Any], rows: int, reference: Any = None) -> Any:
        x, y = self.x[:rows], self.read(feature.get("response", "train_y"))[:rows].squeeze()
        fields: dict[str, Any] = {"label": y}
        if feature["xgboost"].get("objective") == "survival:aft":
            fields = {"label_lower_bound": abs(y), "label_upper_bound": self.arrays.where(y > 0, y, np.inf)}
        if "group_rows" in feature:
            fields["group"] = np.full(rows // feature["group_rows"], feature["group_rows"])
        if "levels" in feature:
            x = x.copy()
            x[:, TABLE["factor_columns"]] = self.read(f"codes{feature['levels']}")
            types = ["c" if column in TABLE["factor_columns"] else "q" for column in range(x.shape[1])]
            fields.update(feature_types=types, enable_categorical=True)
        return xgb.QuantileDMatrix(x, max_bin=feature.get("max_bins", 256), ref=reference, **fields)

    def settings(self, feature: dict[str, Any]) -> dict[str, Any]:
        job = self.job
        ((depth, leaves),) = job["shapes"].values()
        settings = dict(device=job["device"], objective="binary:logistic", max_bin=feature.get("max_bins", 256))
        settings.update(eta=job["rate"], reg_lambda=job["l2"], min_child_weight=job["min_hessian"], max_depth=depth)
        return (
            settings | ({} if depth else {"grow_policy": "lossguide", "max_leaves": leaves}) | dict(feature["xgboost"])
        )

    def time(self, feature: dict[str, Any], rows: int) -> tuple[float, int, float]:
        data = self.matrix(feature, rows)
        watched = [self.matrix(feature, int(rows * feature["validation"]), data)] if "validation" in feature else []
        ends = [time.perf_counter()]
        model = xgb.Booster(self.settings(feature), [data, *watched])
        for iteration in range(self.job["rounds"] + 1):
            model.update(data, iteration)
            for validation in watched:
                model.eval(validation, iteration=iteration)
            ends.append(time.perf_counter())
            if iteration >= 2 and ends[-1] - ends[1] > SECONDS_A_FEATURE:
                break
        rounds = len(ends) - 2
        return 1e3 * (ends[-1] - ends[1]) / rounds, rounds, ends[1] - ends[0]


def run(names: list[str], job: Job) -> None:
    peer = Peer(job)
    input("ready\n")
    peer.time(TABLE["features"]["plain"], 5000)  # start the context, load the kernels
    for name in names:
        try:
            figures = peer.time(TABLE["features"][name], peer.rows)
        except xgb.core.XGBoostError as error:
            print(f"# xgboost, {name}: {str(error).splitlines()[0]}", flush=True)
            continue
        with (peer.folder / "times").open("a") as times:
            print(name, *figures, file=times)
    print("trained", flush=True)


if __name__ == "__main__":
    run(sys.argv[1:-1], json.loads(sys.argv[-1]))
