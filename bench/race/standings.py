"""Sets emberboost's results beside those of the peers: in the same run, and in reference.tsv."""

import csv
import math
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from cases import CORE
from runner import Result

OURS = "emberboost"
REFERENCE_SEED = 23
NEAR = 1.5  # a stored peer within this factor of the fastest could be the fastest at equal rounds
HEADER = "case    shape     ingest_s ms_per_round test_loss  speed ingest   loss  fastest peer"
LEGEND = f"""\
# speed, ingest: times the fastest peer, of this run or stored. A peer that stopped early meets as many of our rounds.
# loss: over that peer's, if it had the same rounds and data. Stored ones have seed {REFERENCE_SEED}."""


def read_results(path: Path) -> list[Result]:
    lines = [line for line in path.read_text().splitlines() if not line.startswith(("#", "card\t"))]
    rows = csv.reader(lines, delimiter="\t")
    return [Result(row[0], int(row[1]), row[2], row[3], row[4], *map(float, row[5:])) for row in rows]


def read_reference() -> list[Result]:
    return read_results(Path(__file__).with_name("reference.tsv"))


def in_cell(results: Iterable[Result], case: str, shape: str) -> list[Result]:
    return [result for result in results if (result.case, result.shape) == (case, shape)]


def stored_times(stored: list[Result], case: str, shape: str) -> dict[str, float]:
    """Each engine's best time for a round, fastest first."""
    times: dict[str, float] = {}
    for result in sorted(in_cell(stored, case, shape), key=lambda result: result.ms_per_round):
        times.setdefault(result.engine, result.ms_per_round)
    return times


def near_rounds(stored: list[Result], case: str, shape: str) -> list[int]:
    """The rounds that we must fit too, to be set against the fastest stored peers."""
    cell = in_cell(stored, case, shape)
    return [peer.rounds for peer in cell if peer.ms_per_round < NEAR * min(other.ms_per_round for other in cell)]


class Standing(NamedTuple):
    ours: Result
    speed: float
    ingest: float
    loss: float
    peer: str

    def line(self) -> str:
        ours = self.ours
        return (
            f"{ours.case:8}{ours.shape:10}{ours.ingest_s:8.4f}{ours.ms_per_round:13.3f}{ours.test_loss:10.5f}"
            f"{self.speed:7.2f}{self.ingest:7.1f}{self.loss:7.3f}  {self.peer}"
        ).replace(" nan", "   -")


def stand(run: list[Result], stored: list[Result], case: str, shape: str, same_data: bool) -> Standing:
    cell = in_cell(run, case, shape)
    ours = {result.rounds: result for result in cell if result.engine == OURS}
    whole = ours[max(ours)]
    ingests = [result.ingest_s for result in run + stored if result.case == case and result.engine != OURS]
    ingest = min(ingests, default=math.nan) / whole.ingest_s
    rivals = []
    for peer in cell + in_cell(stored, case, shape):
        own = ours.get(min(peer.rounds, whole.rounds))
        if own and peer.engine != OURS and math.isfinite(peer.test_loss):
            alike = own.rounds == peer.rounds and (same_data or peer in cell)
            name = (
                peer.engine
                + f", {peer.rounds} rounds" * (peer.rounds != whole.rounds)
                + ", stored" * (peer not in cell)
            )
            loss = own.test_loss / peer.test_loss if alike else math.nan
            rivals.append(Standing(whole, peer.ms_per_round / own.ms_per_round, ingest, loss, name))
    return min(rivals, key=lambda rival: rival.speed, default=Standing(whole, math.nan, ingest, math.nan, ""))


def standings(run: list[Result], stored: list[Result], same_data: bool = False) -> list[Standing]:
    cells = dict.fromkeys((result.case, result.shape) for result in run if result.engine == OURS)
    return [stand(run, stored, case, shape, same_data) for case, shape in cells]


def summary(table: list[Standing]) -> list[str]:
    lines = []
    for group, core in {"core": True, "varied": False}.items():
        speeds = [row.speed for row in table if (row.ours.case in CORE) == core and math.isfinite(row.speed)]
        if speeds:
            mean = geometric_mean(speeds)
            lines.append(f"Speed in {len(speeds)} {group} cells: geometric mean {mean:.2f}, lowest {min(speeds):.2f}.")
    return lines
