"""Fits CatBoost's defaults to the files that catboost.R leaves in a folder, and prints the CPU seconds."""

import sys
import time
from pathlib import Path

import pandas as pd
from catboost import CatBoost, Pool

LOSSES = {
    "regression": ("RMSE", "RawFormulaVal"),
    "count": ("Poisson", "Exponent"),
    "binary": ("Logloss", "Probability"),
    "multiclass": ("MultiClass", "Probability"),
}


def main(folder: Path, task: str) -> None:
    train, test = pd.read_csv(folder / "train.csv"), pd.read_csv(folder / "test.csv")
    factors = [name for name in test.columns if name.startswith("factor")]
    loss, scale = LOSSES[task]
    model = CatBoost({"loss_function": loss, "thread_count": 1, "verbose": False, "allow_writing_files": False})
    start = time.process_time()
    model.fit(Pool(train[test.columns], train["y"], cat_features=factors, thread_count=1))
    print(time.process_time() - start)
    predictions = model.predict(test, prediction_type=scale, thread_count=1)
    pd.DataFrame(predictions[:, 1] if task == "binary" else predictions).to_csv(folder / "predictions.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
