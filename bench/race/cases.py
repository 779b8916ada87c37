"""The race's data and settings. The data is synthetic, in the shapes of the gbm-bench suite, and made on the GPU.

reference.tsv holds losses on exactly this data: do not change the order or the kind of the random draws.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]


class Case(NamedTuple):
    rows: int
    features: int
    classes: int  # 0 is regression


class Shape(NamedTuple):
    depth: int  # 0 is no cap
    leaves: int


CASES = {
    "small": Case(50_000, 30, 2),  # an everyday table
    "medium": Case(500_000, 90, 0),  # the shape of YearPredictionMSD
    "classes": Case(500_000, 54, 7),  # Covertype
    "tall": Case(10_000_000, 28, 2),  # HIGGS
    "wide": Case(400_000, 2000, 2),  # Epsilon
    "long": Case(40_000_000, 13, 2),  # a third of Airline
}
SHAPES = {"depth6": Shape(6, 64), "depth10": Shape(10, 1024), "leaves255": Shape(0, 255)}
RATE, L2, MIN_HESSIAN, TEST_ROWS = 0.1, 1.0, 1e-3, 100_000


def draw(case: Case, seed: int) -> tuple[Any, Any]:
    """Features (a row each) and labels on the card.

    Labels come from a random two-layer network; columns are normal, skewed or few-valued.
    """
    import cupy as cp

    rows, features, classes = case
    random = cp.random.RandomState(seed)
    n = rows + TEST_ROWS
    x = random.standard_normal((features, n), dtype=cp.float32)
    x[1::2] += 0.5 * x[: features // 2 * 2 : 2]
    decay = cp.sqrt(cp.arange(1, features + 1, dtype=cp.float32))
    weights = random.standard_normal((32, features), dtype=cp.float32) / decay
    weights *= random.rand(32, features) < 0.4
    weights = weights[:, random.permutation(features)]
    hidden = cp.maximum(weights @ x + random.standard_normal((32, 1), dtype=cp.float32), 0)
    signal = random.standard_normal((classes if classes > 2 else 1, 32), dtype=cp.float32) @ hidden
    signal = (signal - signal.mean(1, keepdims=True)) / signal.std(1, keepdims=True)
    if classes == 0:
        y = signal[0] + 0.4 * random.standard_t(4, n)
    elif classes == 2:
        y = random.rand(n) < 1 / (1 + cp.exp(-2 * signal[0]))
    else:
        y = (3 * signal + random.gumbel(size=signal.shape)).argmax(0)
    x[::3] = cp.exp(x[::3])
    x[4::7] = cp.rint(x[4::7].clip(-2, 2))
    return x, y


def write_columns(columns: Any, rows: int, folder: Path, name: str) -> None:
    """Leave train_NAME.f64 and test_NAME.f64: doubles, column-major, as R holds them."""
    train = np.memmap(folder / f"train_{name}.f64", np.float64, "w+", shape=(len(columns), rows))
    test = np.memmap(folder / f"test_{name}.f64", np.float64, "w+", shape=(len(columns), TEST_ROWS))

    def write(column: int) -> None:
        values = columns[column].get()
        train[column], test[column] = values[:rows], values[rows:]

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(len(columns))))


def make_case(name: str, seed: int, data: Path) -> Path:
    """The folder under `data` that holds this case, which is made unless an earlier race left it there."""
    import cupy as cp

    folder = data / f"{name}-seed{seed}"
    if not folder.exists():
        unfinished = folder.with_suffix(".part")
        unfinished.mkdir(parents=True, exist_ok=True)
        x, y = draw(CASES[name], seed)
        write_columns(x, CASES[name].rows, unfinished, "x")
        write_columns(y[None, :], CASES[name].rows, unfinished, "y")
        del x, y
        cp.get_default_memory_pool().free_all_blocks()
        unfinished.rename(folder)
    return folder


def loss(score: Doubles, y: Doubles, classes: int) -> float:
    """RMSE, or log loss from raw scores."""
    if classes == 0:
        return float(np.sqrt(np.mean((score - y) ** 2)))
    if classes == 2:
        return float(np.mean(np.logaddexp(0, score) - y * score))
    return float(np.mean(np.logaddexp.reduce(score, axis=1) - score[np.arange(len(y)), y.astype(int)]))
