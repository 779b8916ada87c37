"""The peers as engines for the race (runner.py has the protocol):  peers.py NAME JOB

A peer takes the data, and returns its ingest time and a function that fits one shape. That function returns the
training time and a function that gives raw scores for a matrix.
"""

import importlib
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from cases import L2, MIN_HESSIAN, RATE, Doubles
from runner import Job

T = TypeVar("T")
Fitted = tuple[float, Callable[[Doubles], Doubles]]
Ingested = tuple[float, Callable[[int, int, int], Fitted]]


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def xgboost_peer(x: Doubles, y: Doubles, classes: int, device: str = "cuda") -> Ingested:
    import xgboost as xgb

    def fit(depth: int, leaves: int, rounds: int) -> Fitted:
        params = dict(device=device, eta=RATE, reg_lambda=L2, min_child_weight=MIN_HESSIAN, max_depth=depth)
        params["objective"] = {0: "reg:squarederror", 2: "binary:logistic"}.get(classes, "multi:softprob")
        params.update({"num_class": classes} if classes > 2 else {})
        params.update({} if depth else {"grow_policy": "lossguide", "max_leaves": leaves})
        model, seconds = timed(lambda: xgb.train(params, data, rounds))
        return seconds, lambda test: model.predict(xgb.DMatrix(test), output_margin=True)

    data, seconds = timed(lambda: xgb.QuantileDMatrix(x, y))
    return seconds + fit(1, 2, 1)[0], fit  # the first round moves the data to the GPU


def lightgbm_like_peer(
    module: str, x: Doubles, y: Doubles, classes: int, device: str = "cuda", **extra: object
) -> Ingested:
    lgb = importlib.import_module(module)
    params = dict(device_type=device, learning_rate=RATE, lambda_l2=L2, min_data_in_leaf=1, verbose=-1, **extra)
    params["objective"] = {0: "regression", 2: "binary"}.get(classes, "multiclass")
    params.update(min_sum_hessian_in_leaf=MIN_HESSIAN, num_class=classes if classes > 2 else 1)

    def fit(depth: int, leaves: int, rounds: int) -> Fitted:
        shaped = {**params, "max_depth": depth or -1, "num_leaves": leaves}
        model, seconds = timed(lambda: lgb.train(shaped, data, rounds))
        return seconds, partial(model.predict, raw_score=True)

    data, seconds = timed(lambda: lgb.Dataset(x, y, params=params, free_raw_data=False).construct())
    return seconds, fit


def catboost_peer(x: Doubles, y: Doubles, classes: int) -> Ingested:
    import catboost

    def pool() -> Any:
        data = catboost.Pool(x, y)
        data.quantize(border_count=254)
        return data

    def fit(depth: int, leaves: int, rounds: int) -> Fitted:
        params = dict(task_type="GPU", learning_rate=RATE, l2_leaf_reg=L2, iterations=rounds, depth=depth or 16)
        params["loss_function"] = {0: "RMSE", 2: "Logloss"}.get(classes, "MultiClass")
        params.update(boosting_type="Plain", bootstrap_type="No", leaf_estimation_iterations=1)
        params.update({} if depth else {"grow_policy": "Lossguide", "max_leaves": leaves}, allow_writing_files=False)
        model, seconds = timed(lambda: catboost.CatBoost(params).fit(data, verbose=False))
        return seconds, partial(model.predict, prediction_type="RawFormulaVal")

    data, seconds = timed(pool)
    return seconds, fit


PEERS: dict[str, Callable[[Doubles, Doubles, int], Ingested]] = {
    "xgboost": xgboost_peer,
    "lightgbm": partial(lightgbm_like_peer, "lightgbm"),
    "lightgbm-quantized": partial(lightgbm_like_peer, "lightgbm", use_quantized_grad=True),
    "falcata-stochastic": partial(lightgbm_like_peer, "falcata", quant_mode="stochastic", cuda_precision="fp32"),
    "falcata-fixed": partial(lightgbm_like_peer, "falcata", quant_mode="fixedpoint", cuda_precision="fp32"),
    "catboost": catboost_peer,
}


def run(name: str, job: Job) -> None:
    peer, folder = PEERS[name], Path(job["folder"])
    x, test = (np.fromfile(folder / f"{part}_x.f64").reshape(job["features"], -1).T for part in ("train", "test"))
    y = np.fromfile(folder / "train_y.f64")
    input("ready\n")

    peer(np.asfortranarray(x[:5000]), y[:5000], job["classes"])[1](3, 8, 2)  # start the context, load the kernels
    ingest_seconds, fit = peer(x, y, job["classes"])
    fits = {shape: fit(depth, leaves, job["rounds"]) for shape, (depth, leaves) in job["shapes"].items()}
    print("trained", flush=True)

    for shape, (seconds, predict) in fits.items():
        np.concatenate([[ingest_seconds, seconds], predict(test).ravel("F")]).tofile(folder / f"{shape}.f64")


if __name__ == "__main__":
    run(sys.argv[1], json.loads(sys.argv[2]))
