"""The command itself: its refusals, its carrier, recovery, and what it puts on the wire."""

import json
import os
import signal
import subprocess
import unittest

from harness import DEADLINE, CommandTest, eventually
from network import IBAL, Host

TCP_SERVER = """
server = create_server(("", 9))
print("ready")
link = server.accept()[0]
while link.recv(1 << 20):
    pass
"""
TCP_CLIENT = """
link = create_connection(("{}", 9))
link.sendall(bytes(100000))
link.shutdown(SHUT_WR)
link.recv(1)
print("ready")
"""


class Usage(CommandTest):
    def test_wrong_calls_are_refused(self) -> None:
        for *arguments, word in (
            ("--mode", "reliable", "connected"),
            ("--pkey", "0x8000", "P_Key"),
            ("--pkey", "0x10001", "P_Key"),
            ("--pkey", "ffff", "P_Key"),
            ("--name", "ib%d", "--name"),
            ("--name", "a" * 16, "15"),
            ("--json", "--show"),
            ("--show", "--mode", "datagram", "--name"),
        ):
            self.assert_refused(self.ibal("ipoib", *arguments), 2, word)

    def test_failures_name_their_cause(self) -> None:
        host = Host(self, 1, "datagram").bring_up(addressed=False)
        for *command, words in (
            (IBAL, "ipoib", "the name is taken"),
            (IBAL, "ipoib", "--name", "ib1", "--port", "9", "no such InfiniBand port"),
            (IBAL, "ipoib", "--show", "--name", "ib1", "runs ib1"),
            ("unshare", "-U", IBAL, "ipoib", "--name", "ib1", "needs CAP_NET_ADMIN"),
        ):
            status, out = host.attempt(*command)
            self.assertEqual((status, len(out.splitlines())), (1, 1), out)
            self.assertIn(words, out)
        self.assertRegex(host.run(IBAL, "ipoib", "--show"), "(?s)^ib0: up, datagram.*member.*joins")
        host.run("ip", "link", "delete", "ib0")
        self.assertIn("has been deleted", host.daemon.communicate(timeout=DEADLINE)[1])
        self.assertEqual(host.daemon.returncode, 1)

    def test_a_signal_removes_the_interface(self) -> None:
        host = Host(self, 1, "connected")
        for number in signal.SIGINT, signal.SIGHUP:
            host.bring_up(addressed=False).daemon.send_signal(number)
            self.assertEqual(host.daemon.wait(DEADLINE), 0)
            self.assertNotIn("ib0", host.run("ip", "link"))
        self.assertEqual(list(self.fabrics.iterdir()), [])

    def test_nohup_keeps_the_interface(self) -> None:
        host = Host(self, 1, "datagram")
        host.daemon = host.start("nohup", IBAL, "ipoib")
        host.await_state("up")
        host.daemon.send_signal(signal.SIGHUP)
        # The first answer may be on its way when the signal is seen.
        self.assertEqual([host.show()["state"] for _ in range(2)], ["up", "up"])
        host.stop()

    def test_any_name_gives_valid_json(self) -> None:
        host = Host(self, 1, "datagram")
        name = os.fsdecode(b'\xc3\xa9"\\\x01\xff\xe2\x82')
        host.start(IBAL, "ipoib", "--name", name)
        show = (IBAL, "ipoib", "--show", "--json", "--name", name)
        eventually(lambda: host.start(*show).wait(DEADLINE) == 0)
        self.assertEqual(json.loads(host.run(*show))["name"], '\xe9"\\\x01' + "\ufffd" * 3)


class Recovery(CommandTest):
    def pair(self, mode: str) -> tuple[Host, Host]:
        a, b = Host(self, 1, mode).bring_up(), Host(self, 2, mode).bring_up()
        a.ping(b.ipv4)
        a.ping(b.ipv6)
        return a, b

    def test_the_carrier_follows_the_port(self) -> None:
        a, b = self.pair("connected")
        b.run(IBAL, "fault", "port-down")
        b.await_state("port down")
        self.assertNotIn("LOWER_UP", b.link()["flags"])
        self.assertFalse(a.reaches(b.ipv4))
        b.run(IBAL, "fault", "port-up")
        b.await_state("up")
        self.assertIn("LOWER_UP", b.link()["flags"])
        eventually(lambda: a.reaches(b.ipv4, 30000) and b.reaches(a.ipv6))

    def test_a_peer_that_starts_again_is_found_within_seconds(self) -> None:
        a, b = self.pair("datagram")
        old = b.show()["address"]
        b.daemon.kill()
        b.daemon.wait()
        # A process of the node that outlives the next one's start makes its QPN another.
        other = b.start(IBAL, "ipoib", "--name", "ib1", "--port", "2")
        assert other.stderr and other.stderr.readline()
        self.assertNotEqual(b.bring_up().show()["address"], old)
        pings = [a.start("ping", "-c1", "-i0.1", "-w10", to) for to in (b.ipv4, b.ipv6)]
        self.assertEqual([ping.wait() for ping in pings], [0, 0])

    def test_partitions_keep_apart(self) -> None:
        a, b = (Host(self, n, "connected", "--pkey", "0x8005") for n in (1, 2))
        outsider = Host(self, 3, "connected").bring_up()
        for host in a, b:
            host.bring_up(state="not in the partition")
            self.assertNotIn("LOWER_UP", host.link()["flags"])
            host.run(IBAL, "fault", "pkey", "1", "0x8005")
            host.await_state("up")
        eventually(lambda: a.reaches(b.ipv4, 30000) and a.reaches(b.ipv6))
        self.assertFalse(outsider.reaches(a.ipv4))

    def test_a_duplicate_ipv6_address_is_detected(self) -> None:
        a, b = self.pair("datagram")
        b.run("sh", "-c", "echo 1 >/proc/sys/net/ipv6/conf/ib0/accept_dad")
        b.run("sh", "-c", "echo 0 >/proc/sys/net/ipv6/conf/ib0/router_solicitation_delay")
        b.run("ip", "address", "add", f"{a.ipv6}/64", "dev", "ib0")
        eventually(lambda: any(address.get("dadfailed") for address in b.link()["addr_info"]))

    def test_removing_the_device_ends_the_command(self) -> None:
        _, b = self.pair("connected")
        b.run(IBAL, "fault", "remove")
        self.assertIn("has been removed", b.daemon.communicate(timeout=DEADLINE)[1])
        self.assertEqual(b.daemon.returncode, 1)


class Wire(CommandTest):
    def tshark(self, *options: str) -> list[str]:
        checks = [f"-o{protocol}.check_checksum:TRUE" for protocol in ("ip", "tcp", "udp")]
        command = ["tshark", "-nr", str(self.folder / "a.pcap"), *checks, *options]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    def test_tshark_decodes_our_capture_without_complaint(self) -> None:
        a = Host(self, 1, "connected")
        a.env["IBAL_CAPTURE"] = "a.pcap"
        a.bring_up()
        del a.env["IBAL_CAPTURE"]
        b, c = Host(self, 2, "datagram").bring_up(), Host(self, 3, "connected").bring_up()
        for far in b, c:
            a.ping(far.ipv4)
            a.ping(far.ipv6)
        b.python(TCP_SERVER)
        a.python(TCP_CLIENT.format(b.ipv4))
        a.attempt("busybox", "udhcpc", "-i", "ib0", "-fqnC", "-t1", "-T0", "-s", "/bin/true")
        a.ping(b.ipv4, count=1)
        a.stop()

        fields = (
            *("frame.protocols", "arp.hw.type", "arp.hw.size", "dhcp.hw.type", "dhcp.hw.len"),
            *("icmpv6.opt.length", "infiniband.cm.req.serviceid"),
        )
        lines = self.tshark("-Tfields", *(f"-e{field}" for field in fields))
        columns = [set(column) - {""} for column in zip(*(line.split("\t") for line in lines))]
        protocols = {protocol for stack in columns[0] for protocol in stack.split(":")}
        self.assertLessEqual({"arp", "icmp", "icmpv6", "tcp", "dhcp"}, protocols)
        self.assertEqual(columns[1:6], [{"32"}, {"20"}, {"0x20"}, {"0"}, {"3"}])
        self.assertEqual({service[:12] for service in columns[6]}, {"0x1000000000"})
        # What TCP's own analysis says of timing and windows is no matter of form.
        timing = "tcp.analysis.flags || tcp.options.sack.dsack"
        complaint = f"_ws.malformed || (_ws.expert.severity >= warning && !({timing}))"
        self.assertEqual(self.tshark("-Y", f"{complaint} || _ws.expert.group == checksum"), [])


if __name__ == "__main__":
    unittest.main()
