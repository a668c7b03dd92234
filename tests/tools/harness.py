"""Runs the built programs as a user would, each test in a folder and on a fabric of its own."""

import json
import os
import re
import subprocess
import tempfile
import time
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Optional, TypeVar

PROGRAMS = Path(os.environ["IBAL_TEST_PROGRAMS"])
WINE = os.environ.get("IBAL_TEST_WINE", "")
ROOT = Path(__file__).resolve().parents[2]
DEADLINE = 90

# Wine's own complaint, when a process ends while a thread of Wine's is still starting.
LATE_THREAD = re.compile(r"^wine client error:[0-9a-f]+: sendmsg: .*\n", re.MULTILINE)

Record = dict[str, Any]
T = TypeVar("T")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


def finish(process: "subprocess.Popen[bytes]", feed: Optional[bytes] = None) -> Outcome:
    out, err = process.communicate(feed, timeout=DEADLINE)
    text = (out or b"").decode().replace("\r\n", "\n")
    return Outcome(process.returncode, text, LATE_THREAD.sub("", (err or b"").decode()))


def eventually(condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never came true")
        time.sleep(0.005)
    return value


class CommandTest(unittest.TestCase):
    adapter = "soft"
    maxDiff = None

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="ibal-", dir="/dev/shm")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()
        self.fabrics = self.folder / "fabrics"
        self.fabrics.mkdir(mode=0o700)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("IBAL_")}
        self.env.update(
            IBAL_ADAPTERS=self.adapter,
            IBAL_FABRIC=self.folder.name,
            IBAL_FABRIC_DIR=str(self.fabrics),
        )

    def start(self, *args: str, program: str = "ibal", **options: Any) -> "subprocess.Popen[bytes]":
        command = [WINE, f"{PROGRAMS / program}.exe"] if WINE else [str(PROGRAMS / program)]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [*command, *args], env=self.env, cwd=self.folder, **{**streams, **options}
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def ibal(self, *args: str, feed: bytes = b"", **options: Any) -> Outcome:
        return finish(self.start(*args, **options), feed)

    def output(self, *args: str, **options: Any) -> str:
        """What a run prints; it must succeed, and have no message."""
        outcome = self.ibal(*args, **options)
        self.assertEqual((outcome.status, outcome.err), (0, ""))
        return outcome.out

    def records(self, *args: str, **options: Any) -> list[Record]:
        return [json.loads(line) for line in self.output(*args, "--json", **options).splitlines()]

    def assert_refused(self, outcome: Outcome, status: int, *words: str) -> None:
        """One line on standard error, which has all the words."""
        self.assertEqual(outcome.status, status, outcome.err)
        self.assertEqual(len(outcome.err.splitlines()), 1, outcome.err)
        for word in words:
            self.assertIn(word, outcome.err)

    def listen(self, address: str) -> tuple["subprocess.Popen[bytes]", str]:
        """Starts the listening side of perf on a free port, and gives that port."""
        server = self.start("perf", "--listen", address, "--tcp-port", "0", bufsize=0)
        assert server.stderr
        line = server.stderr.readline().decode()
        found = re.search(rf"on {re.escape(address)}, TCP port (\d+)$", line)
        assert found, line
        return server, found[1]

    def partners(self) -> list[int]:
        """The live partner processes of this test's commands, known by their working folder."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                ours = (process / "cwd").readlink() == self.folder
                if ours and b"--partner" in (process / "cmdline").read_bytes():
                    found.append(int(process.name))
            except OSError:
                continue
        return found

    def start_endless_perf(self, *args: str) -> tuple["subprocess.Popen[bytes]", int]:
        """Returns a run that is under way, and its partner's process ID."""
        sizes = ",".join(["8"] * 128)
        process = self.start("perf", "--json", "--size", sizes, *args, bufsize=0)
        assert process.stdout
        self.assertIn(b'"iterations"', process.stdout.readline())
        (partner,) = self.partners()
        return process, partner
