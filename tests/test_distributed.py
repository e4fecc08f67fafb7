import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers import ROOT, ring_log
from replica_program import trained
from tfrec_core import Hardware, Run

PROGRAM = [sys.executable, ROOT / "tests/replica_program.py"]


@contextmanager
def workers(*commands):
    """A process for each command, in one cluster on the loopback address."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in commands]
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]}
    with ExitStack() as stack:
        started = []
        for index, command in enumerate(commands):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            process = subprocess.Popen(command, env=os.environ | {"TF_CONFIG": config}, **merged)
            started.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield started


def ended(process):
    return process.communicate(timeout=240)[0], process.returncode


@pytest.fixture(scope="module")
def alone():
    return trained(Hardware())


def assert_trained_alike(path, alone):
    with np.load(path) as together:
        for name, weights in alone.items():
            assert_allclose(together[name], weights, atol=1e-4)
        assert len(set(together["seeds"])) == 2


@pytest.mark.thorough
def test_two_replicas_learn_what_one_does(tmp_path, alone):
    subprocess.run([*PROGRAM, tmp_path / "weights", "mirrored"], check=True)
    assert_trained_alike(tmp_path / "weights.npz", alone)


def test_two_workers_learn_what_one_does(tmp_path, alone):
    with workers([*PROGRAM, tmp_path / "0"], [*PROGRAM, tmp_path / "1"]) as processes:
        for output, status in map(ended, processes):
            assert status == 0, output
    for index in "01":
        assert_trained_alike(tmp_path / f"{index}.npz", alone)


@pytest.mark.thorough
def test_a_killed_worker_resumes_and_only_the_chief_writes(tmp_path):
    ring_log().to_csv(log := tmp_path / "log.csv", index=False)
    out, checkpoint = tmp_path / "run", tmp_path / ".unfinished-run.npz"
    fit = [sys.executable, ROOT / "tools/fit.py", "--data", log, "--test", log, "--out", out]
    fit += ["--model=bpr-mf", "--set=dim=8", "--precision=mixed_bfloat16", "--resume", "--epochs"]

    with workers([*fit, "9999"], [*fit, "9999", "--out", tmp_path / "other"]) as (chief, other):
        while not checkpoint.exists():
            assert chief.poll() is None, ended(chief)
            time.sleep(0.1)
        other.kill()
        output, status = ended(chief)
    assert status == 1
    assert "Another worker has stopped" in output
    assert "Traceback" not in output
    with np.load(checkpoint) as file:
        saved = json.loads(str(file["about"]))[2]

    fit.append(str(len(saved) + 2))
    with workers(fit, fit) as processes:
        for output, status in map(ended, processes):
            assert status == 0, output
            assert f"Resuming after epoch {len(saved)}." in output
            assert "in mixed_bfloat16, with 2 replicas" in output
            assert "warning" not in output.lower()
    history = Run.load(out).metrics["history"]
    assert [epoch["loss"] for epoch in history[:-2]] == [epoch["loss"] for epoch in saved]
    assert {path.name for path in tmp_path.iterdir()} == {"log.csv", "run"}


@pytest.mark.parametrize("command", ["compare", "tune"])
def test_searches_do_not_join_a_cluster(command, tfrec, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", "{}")
    assert "Unset TF_CONFIG" in tfrec(command).code
