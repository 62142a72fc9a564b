"""Part 1: its plain functions off the sample, and the way into it."""

import ast
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from test_solvers import random_problem

from hiersim_nb import paper

ROOT = Path(__file__).parents[1]


def test_the_plain_forms_use_only_the_fields_libraries():
    allowed = {"numpy", "scipy", "cvxpy", "sklearn", "cv2", *sys.stdlib_module_names}
    allowed -= {"threading", "concurrent", "multiprocessing"}
    for path in (ROOT / "hiersim_nb/paper").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                assert {alias.name.split(".")[0] for alias in node.names} <= allowed
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 1 or (not node.level and node.module.split(".")[0] in allowed)


@pytest.mark.parametrize("seed", [3, 8, 44, 49, *range(10, 16)])  # the first four stall for long
def test_the_two_solvers_agree_on_random_problems(seed):
    problem = random_problem(seed)
    exact, S = paper.solve_sdp(*problem), paper.solve_subgradient(*problem)
    assert np.linalg.eigvalsh(S).min() > -1e-9
    assert paper.objective(S, *problem) == pytest.approx(
        paper.objective(exact, *problem), rel=0.005
    )


def test_two_classes_and_few_rows():
    X, y = np.array([[-2.0], [-1], [-1.5], [1], [2], [1.5]]), np.array([0, 0, 0, 1, 1, 1])
    cost = paper.cost_matrix({"a": "root", "b": "root"}, ["a", "b"])
    assert list(paper.classify(X, *paper.train_classifier(X, y, cost, penalty=1))) == list(y)
    assert list(paper.held_out_costs(X, y, cost, penalty=1)) == [0, 0]


def test_tags_that_never_vary_and_photographs_without_any():
    X, Y = np.arange(4.0)[:, None], np.array([[0, 0, 0], [1, 1, 0], [1, 1, 0], [0, 0, 0]])
    assert np.array_equal(paper.predict_tags(paper.train_tagger(X, Y, 5, 1), X), Y)


@pytest.mark.skipif(
    not os.environ.get("HIERSIM_TEST_INSTALL"),
    reason="installs JupyterLab; set HIERSIM_TEST_INSTALL=1",
)
def test_make_lab_opens_the_first_chapter_and_it_runs(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = f"LAB_OPTIONS=--no-browser --ip=127.0.0.1 --port={port} --IdentityProvider.token=test"
    homes = dict.fromkeys(["JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR"], str(tmp_path))
    env = os.environ | homes | {"MAKEFLAGS": "", "JUPYTER_TOKEN": "test"}
    env.pop("MPLBACKEND")

    def ask(path, data=None):
        url = f"http://127.0.0.1:{port}/api/{path}?token=test"
        with build_opener(ProxyHandler({})).open(url, data and json.dumps(data).encode()) as reply:
            return json.load(reply)

    lab = subprocess.Popen(["make", "lab", options], cwd=ROOT, env=env, start_new_session=True)
    try:
        for _ in range(600):
            assert lab.poll() is None
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(1)
        chapter = "nbs/1_papers/01_better_mistakes.ipynb"
        notebook = ask(f"contents/{chapter}")["content"]
        assert chapter in "".join(page.read_text() for page in tmp_path.glob("*.html"))

        from websocket import create_connection  # it comes with JupyterLab

        kernel = {"name": notebook["metadata"]["kernelspec"]["name"]}
        session = ask("sessions", {"path": chapter, "type": "notebook", "kernel": kernel})
        url = f"ws://127.0.0.1:{port}/api/kernels/{session['kernel']['id']}/channels?token=test"
        channel = create_connection(url, timeout=300, http_no_proxy=["127.0.0.1"])
        code = [cell["source"] for cell in notebook["cells"] if cell["cell_type"] == "code"]
        for k, source in enumerate(code):
            header = {"msg_id": str(k), "msg_type": "execute_request", "version": "5.3"}
            message = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
            channel.send(json.dumps(message | {"content": {"code": source, "silent": False}}))
            while (reply := json.loads(channel.recv()))["msg_type"] != "execute_reply":
                pass
            assert reply["content"]["status"] == "ok", reply["content"]
        channel.close()
    finally:
        os.killpg(lab.pid, signal.SIGTERM)
        lab.wait()
