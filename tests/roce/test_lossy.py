"""Mixed operations between two hosts, on a wire that loses, repeats and reorders 5% each."""

import random
import unittest
from collections import Counter

from network import FULL, NetworkTest

SHARE = 0.05


class LossyWire:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.fates: Counter[int] = Counter()
        self.held: list[bytes] = []

    def __call__(self, packet: bytes) -> list[bytes]:
        if packet:
            fate = min(int(self.random.random() / SHARE), 3)
            self.fates[fate] += 1
            if fate == 0:
                return []
            if fate == 1:
                return [packet, packet]
            if fate == 2:
                self.held.append(packet)
                return []
            if not self.held or self.random.random() < 0.5:
                return [packet]
        late, self.held = self.held, []
        return [packet, *late] if packet else late


class Lossy(NetworkTest):
    def check(self, version: int, mebibytes: int, mtu: int) -> None:
        wires = LossyWire(1), LossyWire(2)
        self.join_hosts(*wires, mtu=mtu)
        self.run_mixed(version, "mixed/operations*", mebibytes)
        fates = wires[0].fates + wires[1].fates
        print("packets lost, repeated, late and unharmed:", *(fates[fate] for fate in range(4)))
        self.assertGreater(fates.total(), (mebibytes << 20) / mtu)

    def test_a_long_run_on_ipv4(self) -> None:
        self.check(4, 1024 if FULL else 128, 9000)

    def test_a_shorter_run_on_ipv6(self) -> None:
        self.check(6, 16, 1500)


unittest.main()
