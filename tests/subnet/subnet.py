"""Runs Debian's OpenSM and diagnostics under `ibal run`, each test on a fabric of its own."""

import os
import re
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path

PROGRAMS = Path(os.environ["IBAL_TEST_PROGRAMS"])
IBAL = str(PROGRAMS / "ibal")
PATIENCE = 30

# OpenSM logs an error for any answer that takes longer than its time-out, by default 200 ms.
PATIENT = ("--timeout", "5000")

Process = subprocess.Popen[str]


def values(name: str, text: str) -> list[str]:
    """Of the diagnostics' lines "Name:....value"."""
    return re.findall(rf"^\s*{name}:?[. ]+(.*?)\s*$", text, re.MULTILINE)


def numbers(name: str, text: str) -> list[int]:
    return [int(value, 0) for value in values(name, text)]


class OpenSM:
    def __init__(self, test: "Case", node: str, *options: str) -> None:
        self.folder = test.folder / f"opensm-{node}"
        self.folder.mkdir(exist_ok=True)
        self.file = self.folder / "log"
        self.file.write_text("")
        self.process = test.start(
            node, "env", f"OSM_CACHE_DIR={self.folder}", f"OSM_TMP_DIR={self.folder}",
            "opensm", "-F", "/dev/null", "-d2", "-f", str(self.file), *options)

    def log(self) -> str:
        return self.file.read_text()

    def errors(self) -> list[str]:
        """OpenSM marks each line with its level, and 1 is an error, or a trap that came."""
        return [line for line in self.log().splitlines()
                if "ERR" in line or (" 0x01 -> " in line and "log_trap_info" not in line)]


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.assertNotEqual(os.geteuid(), 0, "these tests are for an ordinary user")
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm")))
        self.environment = os.environ | {
            "IBAL_FABRIC_DIR": str(self.folder), "IBAL_FABRIC": "subnet", "LC_ALL": "C",
            "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}

    def start(self, node: str, *command: str) -> Process:
        process = self.enterContext(subprocess.Popen(
            [IBAL, "run", *command], env=self.environment | {"IBAL_NODE": node}, text=True,
            cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT))
        self.addCleanup(process.kill)
        return process

    def attempt(self, node: str, *command: str) -> tuple[int, str]:
        process = self.start(node, *command)
        output = process.communicate(timeout=PATIENCE)[0]
        return process.returncode, output

    def on(self, node: str, *command: str) -> str:
        status, output = self.attempt(node, *command)
        self.assertEqual(status, 0, f"{' '.join(command)}\n{output}")
        return output

    def eventually(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline, "it did not come about")
            time.sleep(0.01)

    def add_nodes(self, *names: str) -> list[Process]:
        """Each is kept in service by an ibping server. The first is the first on the switch."""
        servers = [self.start(names[0], "ibping", "-S")]
        self.eventually(lambda: names[0] in self.names_seen_by(names[0]))
        servers += [self.start(name, "ibping", "-S") for name in names[1:]]
        self.eventually(lambda: set(names) <= self.names_seen_by(names[0]))
        return servers

    def names_seen_by(self, node: str) -> set[str]:
        return set(values("NodeDescription", self.on(node, "saquery")))

    def port(self, node: str) -> dict[str, str]:
        """What ibstat says of the node's first port."""
        lines = self.on(node, "ibstat", "ibal0", "1").splitlines()
        return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}

    def lid(self, node: str) -> str:
        return self.port(node)["Base lid"]

    def opensm(self, node: str, *options: str, until: str = "SUBNET UP") -> OpenSM:
        manager = OpenSM(self, node, *options)
        self.eventually(lambda: until in manager.log() or manager.process.poll() is not None)
        self.assertIn(until, manager.log())
        return manager

    def await_embedded_sa(self, node: str) -> None:
        self.eventually(lambda: self.port(node)["SM lid"] == "1")

    def pings(self, node: str, lid: str) -> bool:
        return "1 received" in self.attempt(node, "ibping", "-c1", "-f", "-t50", lid)[1]

    def await_ping(self, node: str, lid: str) -> None:
        """One try is brief, and a busy machine may miss it."""
        self.eventually(lambda: self.pings(node, lid))
