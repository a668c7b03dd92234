"""Real programs between two namespaces, in each mode and in both at once."""

import json
import os
import unittest

from harness import DEADLINE, CommandTest, eventually
from network import Host, await_line

COPY_MIB = int(os.environ["IBAL_TEST_COPY_MIB"])

# No two blocks are alike, so a lost, repeated or misplaced one changes the hash.
SOURCE = """
import hashlib, random
link, digest = create_connection(("{address}", 5000)), hashlib.sha1()
noise = memoryview(random.Random(1).randbytes(2 << 20))
print("ready")
for block in range({blocks}):
    link.sendall(data := noise[block * 997:][:1 << 20])
    digest.update(data)
link.close()
print({blocks} << 20, digest.hexdigest())
"""

SINK = """
import hashlib
server = create_server(("::", 5000), family=AF_INET6, dualstack_ipv6=True)
print("ready")
link, digest, size, space = server.accept()[0], hashlib.sha1(), 0, memoryview(bytearray(1 << 20))
while got := link.recv_into(space):
    digest.update(space[:got])
    size += got
print(size, digest.hexdigest())
"""

LISTENER = """
import struct
index = struct.pack("I", if_nametoindex("ib0"))
four, six = socket(AF_INET, SOCK_DGRAM), socket(AF_INET6, SOCK_DGRAM)
four.bind(("239.129.2.3", 5001))
four.setsockopt(IPPROTO_IP, IP_ADD_MEMBERSHIP, inet_aton("239.129.2.3") + bytes(4) + index)
six.bind(("ff05::7:8:9:a:b", 5001))
six.setsockopt(IPPROTO_IPV6, IPV6_JOIN_GROUP, inet_pton(AF_INET6, "ff05::7:8:9:a:b") + index)
print("ready")
for each in four, four, six:
    each.settimeout(20)
    data = each.recv(65536)
    print(len(data), data == (bytes(range(250)) * 40)[:len(data)])
"""

TALKER = """
four, six = socket(AF_INET, SOCK_DGRAM), socket(AF_INET6, SOCK_DGRAM)
for each in four, six:
    each.setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b"ib0")
data = bytes(range(250)) * 40
four.sendto(data[:100], ("239.129.2.3", 5001))
four.sendto(data, ("239.129.2.3", 5001))
six.sendto(data[:4000], ("ff05::7:8:9:a:b", 5001))
print("ready")
"""


class Datagram(CommandTest):
    modes = ("datagram", "datagram")

    def setUp(self) -> None:
        super().setUp()
        self.a, self.b = (Host(self, i + 1, mode).bring_up() for i, mode in enumerate(self.modes))

    def tearDown(self) -> None:
        for host in self.a, self.b:
            counters = host.show()["counters"]
            for name in "csum_bad", "receive_malformed", "send_malformed", "send_failed":
                self.assertEqual(counters[name], 0, name)
            host.stop()
        self.assertEqual(list(self.fabrics.iterdir()), [])

    def iperf(self, client: Host, server: Host, address: str, *options: str) -> dict[str, float]:
        listening = server.start("iperf3", "--server", "--one-off", "--forceflush")
        await_line(listening.stdout, "listening")
        result = json.loads(client.run("iperf3", "--json", "--client", address, *options))
        listening.wait(DEADLINE)
        return dict(result["end"]["sum_received"])

    def test_pings_of_every_size_come_back(self) -> None:
        for near, far in (self.a, self.b), (self.b, self.a):
            for address in far.ipv4, far.ipv6, f"{far.link_local()}%ib0":
                # A host in connected mode learns from ICMP that its peer takes less.
                if len(set(self.modes)) > 1:
                    near.reaches(address, 5000)
                for size in 0, 4044, 4064, 4065, 30001, 65507:
                    near.ping(address, size, 2)
        connected = set(self.modes) == {"connected"}
        for host, mode in zip((self.a, self.b), self.modes):
            self.assertEqual(host.link()["mtu"], 65520 if mode == "connected" else 4092)
            (neighbour,) = host.show()["neighbours"]
            self.assertEqual(neighbour["mode"], "connected" if connected else "datagram")

    def test_iperf3_runs_over_tcp_and_udp(self) -> None:
        for address, way in (self.b.ipv4, ()), (self.b.ipv6, ("--reverse",)):
            tcp = self.iperf(self.a, self.b, address, "--bytes", "32M", *way)
            self.assertGreater(tcp["bytes"], 16 << 20)
        # The client receives, and so ends the run: a sender's word could overtake its datagrams.
        for client, server, address in (self.b, self.a, self.a.ipv4), (self.a, self.b, self.b.ipv6):
            udp = self.iperf(client, server, address, "-u", "-b100M", "-l1400", "-k60", "--reverse")
            self.assertGreaterEqual(udp["bytes"], 60 * 1400)
            self.assertEqual(udp["lost_packets"], 0)

    def test_multicast_reaches_members_and_leaving_ends_it(self) -> None:
        groups = "ff12:401b:ffff::f81:203", "ff12:601b:ffff:7:8:9:a:b"
        listener = self.b.python(LISTENER)
        eventually(lambda: all(map(self.b.is_member, groups)))
        self.a.python(TALKER)
        out, err = listener.communicate(timeout=DEADLINE)
        self.assertEqual(out, "100 True\n10000 True\n4000 True\n", err)
        modes = {group["gid"]: group["mode"] for group in self.a.show()["groups"]}
        self.assertEqual([modes[group] for group in groups], ["send-only"] * 2)
        eventually(lambda: not any(map(self.b.is_member, groups)))

    def test_dnsmasq_leases_an_address(self) -> None:
        leases = self.folder / "leases"
        server = self.b.start(
            *("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--no-ping"),
            *("--interface=ib0", "--dhcp-range=10.9.0.100,10.9.0.200", f"--dhcp-leasefile={leases}"),
        )
        await_line(server.stderr, "IP range")
        self.a.run("ip", "-4", "address", "flush", "ib0")
        client = "busybox", "udhcpc", "-i", "ib0", "-fqn", "-s", "/bin/true"
        self.assertRegex(self.a.run(*client, "-C"), r"lease of 10\.9\.0\.\d+ obtained")
        self.assertRegex(self.a.run(*client, "-x", "0x3d:00c0ffee"), "lease of .* obtained")
        guid = self.a.show()["address"][-23:]
        identifiers = {f"ff:00:00:ff:ff:00:03:00:20:{guid}", "00:c0:ff:ee"}
        eventually(lambda: {r.split()[-1] for r in leases.read_text().splitlines()} == identifiers)

    def test_a_long_copy_has_equal_hashes(self) -> None:
        sink = self.b.python(SINK)
        address = self.b.ipv4 if self.modes[0] == self.modes[1] else self.b.ipv6
        source = self.a.python(SOURCE.format(address=address, blocks=COPY_MIB))
        sent, received = (each.communicate(timeout=DEADLINE) for each in (source, sink))
        self.assertEqual(sent, received)
        self.assertTrue(sent[0].startswith(f"{COPY_MIB << 20} "))
        if self.modes[1] == "datagram":
            self.assertGreater(self.a.show()["counters"]["large_sends"], 0)
            self.assertGreater(self.b.show()["counters"]["coalesced"], 0)
        names, values = (r.split() for r in self.b.run("grep", "^Tcp", "/proc/net/snmp").splitlines())
        self.assertEqual(values[names.index("InCsumErrors")], "0")


class Connected(Datagram):
    modes = ("connected", "connected")


class Mixed(Datagram):
    modes = ("connected", "datagram")


if __name__ == "__main__":
    unittest.main()
