"""Runs one engine on one case in a process of its own.

An engine is a command that takes a Job as one JSON argument. It loads the data, prints "ready" and waits for a line of
input, so that all cases can load at once while only one is timed. Then it ingests, fits each shape and prints
"trained". Last, for each shape it leaves FOLDER/SHAPE.f64: ingest seconds, training seconds, and the raw test scores,
column-major.
"""

import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from cases import L2, MIN_HESSIAN, RATE, SHAPES, TEST_ROWS, Case, loss


class Job(TypedDict):
    case: str
    folder: str
    features: int
    classes: int
    shapes: dict[str, tuple[int, int]]
    rounds: int
    rate: float
    l2: float
    min_hessian: float
    device: str
    gradient_bits: int | None  # emberboost's


def new_job(
    name: str, case: Case, folder: Path, shapes: list[str], rounds: int, device: str, bits: int | None = None
) -> Job:
    return Job(
        case=name,
        folder=str(folder),
        features=case.features,
        classes=case.classes,
        shapes={shape: SHAPES[shape] for shape in shapes},
        rounds=rounds,
        rate=RATE,
        l2=L2,
        min_hessian=MIN_HESSIAN,
        device=device,
        gradient_bits=bits,
    )


class Result(NamedTuple):
    case: str
    shape: str
    ingest_s: float
    ms_per_round: float
    test_loss: float


class EngineError(Exception):
    pass


class Runner:
    def __init__(self, command: list[str], job: Job, timeout: float) -> None:
        self.job, self.timeout = job, timeout
        self.process = subprocess.Popen(
            [*command, json.dumps(job)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    @contextmanager
    def deadline(self) -> Iterator[None]:
        timer = threading.Timer(self.timeout, self.process.kill)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def failure(self) -> EngineError:
        status = self.process.wait()
        cause = f"was killed (the limit is {self.timeout:g} s)" if status == -9 else f"ended with status {status}"
        return EngineError(f"{self.job['case']}: the engine {cause}")

    def wait_for(self, word: str) -> None:
        assert self.process.stdout
        with self.deadline():
            for line in self.process.stdout:
                if line.strip() == word:
                    return
                sys.stderr.write(line)
        raise self.failure()

    def train(self) -> None:
        print("go", file=self.process.stdin, flush=True)
        self.wait_for("trained")

    def timed_lines(self) -> list[list[str]]:
        """Run an engine that appends lines to FOLDER/times, and give their words, even if it then fails."""
        path = Path(self.job["folder"]) / "times"
        path.write_text("")
        try:
            self.wait_for("ready")
            self.train()
        except EngineError as error:
            print(f"# FAILED {error}", flush=True)
        self.process.communicate()
        return [line.split() for line in path.read_text().splitlines()]

    def results(self) -> Iterator[Result]:
        with self.deadline():
            sys.stderr.write(self.process.communicate()[0])
        if self.process.returncode:
            raise self.failure()
        job, folder = self.job, Path(self.job["folder"])
        y = np.fromfile(folder / "test_y.f64")
        for shape in job["shapes"]:
            path = folder / f"{shape}.f64"
            out = np.fromfile(path)
            path.unlink()
            score = out[2:].reshape(-1, TEST_ROWS).T.squeeze()
            yield Result(job["case"], shape, out[0], 1e3 * out[1] / job["rounds"], loss(score, y, job["classes"]))
