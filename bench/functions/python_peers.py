"""Times a Python package's equivalents for bench/functions.R, as engine.R does:  python_peers.py LIBRARY FOLDER"""

import importlib
import json
import sys
import time
from collections.abc import Callable
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "race"))
from peers import MODES, on_device  # noqa: E402

Call = Callable[[], Any]
FORMS = ("matrix", "frame", "dataset", "sparse")


def read_input(folder: Path, form: str, size: dict[str, int]) -> tuple[Any, Any]:
    if form == "sparse":
        rows, starts = (np.fromfile(folder / f"{name}.i32", np.int32) for name in ("rows", "starts"))
        slots, shape = (np.fromfile(folder / "values.f64"), rows, starts), (size["rows"], size["sparse_columns"])
        sparse = importlib.import_module("scipy.sparse")
        return sparse.csc_matrix(slots, shape).tocsr(), np.fromfile(folder / "sparse_y.f64")
    x = np.fromfile(folder / "x.f64").reshape(size["columns"], -1)
    x[np.isnan(x)] = np.nan  # R's NA is a signalling NaN
    if form != "frame":
        return x.T, np.fromfile(folder / "y.f64")
    pd = importlib.import_module("pandas")
    columns = {
        f"x{j}": pd.Categorical.from_codes(np.nan_to_num(x[j]).astype(int) - 1, range(int(levels))) if levels else x[j]
        for j, levels in enumerate(np.fromfile(folder / "levels.f64"))
    }
    return pd.DataFrame(columns), np.fromfile(folder / "y.f64")


class Peer:
    module: str

    def __init__(self, job: dict[str, Any], size: str, form: str) -> None:
        self.form, self.device, self.size = form, job["device"], job["sizes"][size]
        self.x, self.y = read_input(Path(job["folder"]) / size, form, self.size)
        self.path, self.rounds = str(Path(job["folder"]) / f"{self.module}-{size}-{form}.json"), self.size["rounds"]
        self.one, self.some, self.fewer = (self.head(rows) for rows in (1, self.size["few"], self.size["few"] // 25))

    def head(self, rows: int) -> Any:
        return np.asfortranarray(self.x[:rows]) if isinstance(self.x, np.ndarray) else self.x[:rows]

    @cached_property
    def library(self) -> Any:
        return importlib.import_module(self.module)

    @property
    def settings(self) -> dict[str, Any]:
        raise NotImplementedError

    def binned(self, reference: Any = None) -> Any:
        raise NotImplementedError

    def cross_validate(self, data: Any, l2: float = 1) -> object:
        return self.library.cv(self.settings | {"reg_lambda": l2}, data, self.rounds // 5, nfold=3, stratified=False)

    def tune(self, data: Any) -> None:
        for l2 in (1, 10):
            self.cross_validate(data, l2)
        self.library.train(self.settings, data, self.rounds // 5)

    def source(self, make: Call) -> Call:
        """In the form "dataset", the data is made beforehand."""
        made = make() if self.form == "dataset" else None
        return make if made is None else lambda: made

    @cached_property
    def fit(self) -> Any:
        return self.library.train(self.settings, self.binned(), self.rounds)

    def calls(self) -> dict[str, Call]:
        raise NotImplementedError


class XGBoost(Peer):
    module = "xgboost"

    @property
    def settings(self) -> dict[str, Any]:
        return {"device": self.device, "objective": "binary:logistic", "eta": 0.1, "max_depth": self.size["depth"]}

    def plain(self, x: Any, y: Any = None) -> Any:
        return self.library.DMatrix(x, y, enable_categorical=True)

    def binned(self, reference: Any = None) -> Any:
        if self.device != "cpu" and not isinstance(self.x, np.ndarray):
            return self.plain(self.x, self.y)  # which the first round bins on the GPU
        x = on_device(self.x, self.device)
        return self.library.QuantileDMatrix(x, self.y, ref=reference, enable_categorical=True)

    def ingest(self) -> None:
        data = self.binned()
        if not isinstance(data, self.library.QuantileDMatrix):
            self.library.Booster(self.settings | {"max_depth": 1}, [data]).update(data, 0)

    def validate(self) -> None:
        data = self.binned()
        self.library.train(self.settings, data, self.rounds, evals=[(self.binned(data), "held")], verbose_eval=False)

    def predict(self) -> Any:
        scores = self.fit.inplace_predict(on_device(self.x, self.device))
        return scores if isinstance(scores, np.ndarray) else scores.get()

    def calls(self) -> dict[str, Call]:
        xgb, fit = self.library, self.fit
        data, folded = self.source(self.binned), self.source(lambda: self.plain(self.x, self.y))
        on_cpu = fit.copy()
        on_cpu.set_param({"device": "cpu", "nthread": 1})
        binary = Path(self.path).with_suffix(".ubj")
        refresh = self.settings | {"process_type": "update", "updater": "refresh", "device": "cpu"}
        return {
            "ember_dataset()": self.ingest,
            "emberboost()": lambda: xgb.train(self.settings, data(), self.rounds),
            "emberboost(), with validation": self.validate,
            "ember_cv()": lambda: self.cross_validate(folded()),
            "ember_tune()": lambda: self.tune(folded()),
            "ember_refit()": lambda: xgb.train(refresh, folded(), self.rounds, xgb_model=fit),
            "predict()": self.predict,
            "predict(), one row": lambda: on_cpu.inplace_predict(self.one),
            "predict(), classes": lambda: self.predict() > 0.5,
            "predict(), leaves": lambda: fit.predict(self.plain(self.x), pred_leaf=True),
            "predict(), SHAP": lambda: fit.predict(self.plain(self.some), pred_contribs=True),
            "predict(), interactions": lambda: fit.predict(self.plain(self.fewer), pred_interactions=True),
            "predict(), on the card": self.predict,
            "predict(), SHAP on the card": lambda: fit.predict(self.plain(self.some), pred_contribs=True),
            "importance()": lambda: sorted(fit.get_score(importance_type="total_gain").items(), key=itemgetter(1)),
            "importance(), SHAP": lambda: abs(fit.predict(self.plain(self.some), pred_contribs=True)).mean(0),
            "ember_trees()": fit.trees_to_dataframe,
            "ember_save()": lambda: fit.save_model(self.path),
            "saveRDS(), uncompressed": lambda: fit.save_model(binary),
            "ember_load()": lambda: xgb.Booster(model_file=self.path),
            "readRDS(), then one row": lambda: xgb.Booster(model_file=binary).inplace_predict(self.one),
            "ember_cuts()": lambda: data().get_quantile_cut(),
        }


class Falcata(Peer):
    """Without cuML it predicts on the CPU."""

    module = "falcata"

    @property
    def settings(self) -> dict[str, Any]:
        settings = {"device_type": self.device, "objective": "binary", "learning_rate": 0.1, "verbose": -1}
        settings |= {"max_depth": self.size["depth"], "num_leaves": 2 ** self.size["depth"], "reg_lambda": 1}
        settings |= {"min_data_in_leaf": 1, "min_sum_hessian_in_leaf": 1}
        return settings | (MODES["falcata"]["falcata-stochastic"] if self.device == "cuda" else {})

    def binned(self, reference: Any = None) -> Any:
        return self.library.Dataset(self.x, self.y, reference, params=self.settings, free_raw_data=False).construct()

    def train(self, data: Any, validate: bool = False) -> None:
        held = [self.binned(data)] if validate else None
        self.library.train(self.settings, data, self.rounds, held, keep_training_booster=True)

    def ranked(self) -> list[tuple[float, str]]:
        gains = self.fit.feature_importance("gain").tolist()
        return sorted(zip(gains, self.fit.feature_name(), strict=True), reverse=True)

    def calls(self) -> dict[str, Call]:
        fit, data = self.fit, self.source(self.binned)
        return {
            "ember_dataset()": self.binned,
            "emberboost()": lambda: self.train(data()),
            "emberboost(), with validation": lambda: self.train(data(), validate=True),
            "ember_cv()": lambda: self.cross_validate(data()),
            "ember_tune()": lambda: self.tune(data()),
            "predict()": lambda: fit.predict(self.x),
            "predict(), one row": lambda: fit.predict(self.one, num_threads=1),
            "predict(), classes": lambda: fit.predict(self.x) > 0.5,
            "predict(), leaves": lambda: fit.predict(self.x, pred_leaf=True),
            "predict(), SHAP": lambda: fit.predict(self.some, pred_contrib=True),
            "importance()": self.ranked,
            "importance(), SHAP": lambda: abs(fit.predict(self.some, pred_contrib=True)).mean(0),
            "ember_trees()": fit.trees_to_dataframe,
            "ember_save()": lambda: fit.save_model(self.path),
            "ember_load()": lambda: self.library.Booster(model_file=self.path),
            "ember_export()": lambda: Path(self.path).with_suffix(".txt").write_text(fit.model_to_string()),
            "ember_refit()": lambda: fit.refit(self.x, self.y, decay_rate=0),
        }


def time_calls(call: Call, at_least: float) -> float:
    start, count = time.perf_counter(), 0
    while not count or time.perf_counter() - start < at_least:
        call()
        count += 1
    return (time.perf_counter() - start) / count


def run(peer_type: type[Peer], job: dict[str, Any]) -> None:
    def record(*fields: object) -> None:
        with open(job["times"], "a") as times:
            print(*fields, "", sep="\t", file=times)

    first = peer_type(job, next(iter(job["sizes"])), "matrix")
    record(next(iter(job["sizes"])), "first fit in a process", "matrix", time_calls(lambda: first.fit, 0))

    # Folds and refits take longest, so they come last, where a time limit costs the fewest cells.
    cells = []
    for size in job["sizes"]:
        for form in FORMS:
            calls = peer_type(job, size, form).calls()
            cells += [
                (size, task, form, call) for task, call in calls.items() if f"{size} {task} {form}" in job["cells"]
            ]
    timed = set()
    for size, task, form, call in sorted(
        cells, key=lambda cell: {"ember_cv()": 1, "ember_tune()": 2, "ember_refit()": 3}.get(cell[1], 0)
    ):
        try:
            seconds = time_calls(call, 0)
            if seconds < 0.05 or task not in timed:
                seconds = min(seconds, time_calls(call, 0.02))
            record(size, task, form, seconds)
            timed.add(task)
        except Exception as error:  # the other calls may still work
            print(f"FAILED {peer_type.module}, {task}, {size}, {form}: {str(error)[:200]}", file=sys.stderr)


if __name__ == "__main__":
    run({"xgboost": XGBoost, "falcata": Falcata}[sys.argv[1]], json.loads(Path(sys.argv[2], "job.json").read_text()))
