"""Sets results beside the peers' figures in reference.tsv."""

import csv
import math
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from runner import Result

REFERENCE_ROUNDS, REFERENCE_SEED = 500, 2
HEADER = "case    shape      ingest_s ms_per_round test_loss  speed ingest    loss"
LEGEND = (
    f"# speed: times the cell's fastest {REFERENCE_ROUNDS}-round peer on either card; ingest: times the case's fastest"
    f" peer;\n# loss: over the higher of Falcata's two (with --rounds {REFERENCE_ROUNDS} --seed {REFERENCE_SEED} only)"
)


class Ratios(NamedTuple):
    speed: float
    ingest: float
    loss: float


class Standings:
    def __init__(self, rounds: int, seed: int) -> None:
        lines = Path(__file__).with_name("reference.tsv").read_text().splitlines()
        self.peers = list(csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t"))
        self.same_fit = (rounds, seed) == (REFERENCE_ROUNDS, REFERENCE_SEED)
        self.ratios: list[Ratios] = []

    def compare(self, result: Result) -> Ratios:
        case = [row for row in self.peers if row["case"] == result.case]
        cell = [row for row in case if row["shape"] == result.shape and int(row["rounds"]) == REFERENCE_ROUNDS]
        falcata = max(float(row["test_loss"]) for row in cell if row["engine"].startswith("falcata"))
        return Ratios(
            speed=min(float(row["ms_per_round"]) for row in cell) / result.ms_per_round,
            ingest=min(float(row["ingest_s"]) for row in case) / result.ingest_s,
            loss=result.test_loss / falcata if self.same_fit else math.nan,
        )

    def add(self, result: Result) -> str:
        """Record a result and return its line of the table."""
        ratios = self.compare(result)
        self.ratios.append(ratios)
        return (
            f"{result.case:8}{result.shape:10}{result.ingest_s:9.4f}{result.ms_per_round:13.3f}"
            f"{result.test_loss:10.5f}{ratios.speed:7.2f}{ratios.ingest:7.1f}{ratios.loss:8.4f}"
        )

    def summary(self) -> str:
        if not self.ratios:
            return "# no cell finished"
        speeds = [ratios.speed for ratios in self.ratios]
        return f"# speed, {len(speeds)} cells: geometric mean {geometric_mean(speeds):.2f}, lowest {min(speeds):.2f}"
