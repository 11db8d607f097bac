"""The tests use the installed wheel, and simulators that its `spile` command serves."""

import json
import subprocess
import sys
import time
import tomllib
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
import spile

# The simulator takes this one too. Unlike "demo", CI can search the output for it.
PASSWORD = "logon-secret"


class Sim:
    def __init__(self, config: Path) -> None:
        config.write_text(config.read_text().replace('password = "demo"', f'password = "{PASSWORD}"'))
        self.config = config
        self.settings: dict[str, Any] = tomllib.loads(config.read_text())["systems"]["sim"]

    def connect(self, **settings: Any) -> spile.Connection:
        return spile.connect(name="sim", **self.settings | settings)

    def request(self, path: str, body: object = None) -> bytes:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.settings["url"] + path, json.dumps(body).encode() if body else None) as reply:
            return bytes(reply.read())

    def count(self, name: str) -> int:
        return int(json.loads(self.request("/sim/stats"))[name])


@pytest.fixture
def start_sim(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Sim]]:
    def start(*options: str) -> Sim:
        config = tmp_path_factory.mktemp("sim") / "spile.toml"
        command = [sys.executable, "-m", "spile", "sim", f"--write-config={config}", *options]
        process = running.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        running.callback(process.terminate)
        while not config.exists():
            assert process.poll() is None, f"failed: {command}"
            time.sleep(0.02)
        return Sim(config)

    with ExitStack() as running:
        yield start


@pytest.fixture
def sim(start_sim: Callable[..., Sim]) -> Sim:
    return start_sim("--scale=300")


@pytest.fixture
def sap(sim: Sim) -> Iterator[spile.Connection]:
    with spile.connect(sim.config) as connection:
        yield connection


@pytest.fixture(autouse=True)
def empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
