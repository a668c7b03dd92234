"""IP traffic while subnet managers come and go, and between partitions."""

import re
import signal
import subprocess
import unittest

from subnet import IBAL, Case


class Host:
    """A node with a network namespace of its own."""

    def __init__(self, test: Case, node: str) -> None:
        self.test, self.node = test, node
        holder = test.start(node, "unshare", "-rn", "sh", "-c", "echo; exec cat")
        assert holder.stdout
        test.assertEqual(holder.stdout.readline(), "\n", "cannot make a network namespace")
        self.enter = ["nsenter", f"--target={holder.pid}", "-U", "-n", "--preserve-credentials"]

    def start(self, *command: str) -> subprocess.Popen[str]:
        return self.test.start(self.node, *self.enter, *command)

    def succeeds(self, *command: str) -> bool:
        return self.test.attempt(self.node, *self.enter, *command)[0] == 0

    def add_interface(self, name: str, address: str, *options: str) -> None:
        self.start(IBAL, "ipoib", "--name", name, *options)
        self.test.eventually(lambda: self.succeeds("ip", "address", "add", f"{address}/24", "dev", name))

    def reaches(self, address: str) -> bool:
        return self.succeeds("ping", "-c1", "-W0.3", address)


class Traffic(Case):
    def keeps_pinging(self, mode: str) -> None:
        near, far = Host(self, "near"), Host(self, "far")
        near.add_interface("ib0", "10.9.0.1", "--mode", mode)
        far.add_interface("ib0", "10.9.0.2", "--mode", mode)

        def finds_it_anew() -> None:
            """That takes the broadcast group, and so whichever SA there is now."""
            address = next(unused)
            self.assertTrue(far.succeeds("ip", "address", "add", f"{address}/24", "dev", "ib0"))
            self.eventually(lambda: near.reaches(address))

        unused = (f"10.9.0.{number}" for number in range(3, 255))
        self.eventually(lambda: near.reaches("10.9.0.2"))
        replies = self.folder / "replies"
        replies.touch()
        near.start("sh", "-c", 'exec ping -i0.01 10.9.0.2 >"$0"', str(replies))

        def answered() -> list[int]:
            return [int(number) for number in re.findall(r"icmp_seq=(\d+) ttl", replies.read_text())]

        self.eventually(answered)
        for ending in (signal.SIGTERM, signal.SIGKILL):
            manager = self.opensm("manager")
            finds_it_anew()
            manager.process.send_signal(ending)
            self.await_embedded_sa("near")
            finds_it_anew()
            manager.process.wait()
        so_far = len(answered())
        self.eventually(lambda: len(answered()) > so_far + 2)
        sequence = answered()
        self.assertEqual(sequence, list(range(1, len(sequence) + 1)))

    def test_datagram_mode_keeps_pinging_across_a_takeover_and_back(self) -> None:
        self.keeps_pinging("datagram")

    def test_connected_mode_keeps_pinging_across_a_takeover_and_back(self) -> None:
        self.keeps_pinging("connected")

    def test_partition_file_separates_nodes(self) -> None:
        self.add_nodes("red1", "red2", "blue")
        red1, red2, blue = (Host(self, node) for node in ("red1", "red2", "blue"))
        red1.add_interface("ib0", "10.9.0.1")
        blue.add_interface("ib0", "10.9.0.3")
        self.eventually(lambda: red1.reaches("10.9.0.3"))
        self.await_ping("red1", self.lid("blue"))

        guid = {node: self.port(node)["Port GUID"] for node in ("red1", "red2", "blue")}
        partitions = self.folder / "partitions"
        partitions.write_text(
            "Default=0x7fff, ipoib: ALL=limited, SELF=full;\n"
            f"red=0x1, ipoib: {guid['red1']}=full, {guid['red2']}=full;\n"
            f"blue=0x2, ipoib: {guid['blue']}=full;\n")
        manager = self.opensm("manager", "--Pconfig", str(partitions))
        self.assertIn("0x7fff 0x8002", self.on("red1", "smpquery", "pkeys", self.lid("blue")))
        self.eventually(lambda: not red1.reaches("10.9.0.3"))
        self.assertFalse(self.pings("red1", self.lid("blue")))
        self.await_ping("manager", self.lid("blue"))
        self.assertNotIn("dlid", self.on("red1", "saquery", "PR", "--slid", self.lid("red1"),
                                         "--dlid", self.lid("blue")))
        red1.add_interface("red", "10.9.1.1", "--pkey", "0x8001")
        red2.add_interface("red", "10.9.1.2", "--pkey", "0x8001")
        self.eventually(lambda: red1.reaches("10.9.1.2"))

        manager.process.kill()
        self.eventually(lambda: red1.reaches("10.9.0.3"))


if __name__ == "__main__":
    unittest.main()
