"""The diagnostics give the same right answers under the embedded SA and under OpenSM."""

import re
import unittest

from subnet import PATIENCE, PATIENT, PROGRAMS, Case, numbers, values

# With the manager's, one more than the first switch takes.
NODES = [f"node{number}" for number in range(64)]
HOME, FAR, MANAGER = NODES[0], NODES[1], "manager"
ALL = {*NODES, MANAGER}
SWITCHES = {"IBAL switch 1", "IBAL switch 2"}
END_PORTS = 2 * len(ALL) + len(SWITCHES)


class Diagnostics(Case):
    def check_topology(self) -> dict[tuple[str, int], int]:
        """Returns each port's LID."""
        found = self.on(HOME, "ibnetdiscover")
        self.assertEqual(set(re.findall(r'^Ca\s.*# "(.*)"', found, re.MULTILINE)), ALL)
        self.assertEqual(set(re.findall(r'^Switch\s.*# "(.*)"', found, re.MULTILINE)), SWITCHES)
        links = re.findall(r'^\[\d+\]\s"H-\w+"\[(\d)\].*# "(.*)" lid (\d+) 4xQDR', found, re.MULTILINE)
        lids = {(name, int(port)): int(lid) for port, name, lid in links}
        self.assertEqual(len(set(lids.values())), 2 * len(ALL))
        return lids

    def check_records(self, lids: dict[tuple[str, int], int]) -> None:
        nodes = self.on(FAR, "saquery")
        ports = zip(values("NodeDescription", nodes), numbers("port_num", nodes))
        listed = dict(zip(ports, numbers("lid", nodes)))
        self.assertEqual(len(listed), END_PORTS)
        self.assertEqual({port: lid for port, lid in listed.items() if port[0] in ALL}, lids)
        paths = self.on(FAR, "saquery", "PR", "--slid", str(lids[FAR, 1]))
        self.assertEqual(set(numbers("dlid", paths)), set(listed.values()))
        self.assertEqual(len(values("FromLID", self.on(FAR, "saquery", "LR"))), 4 * len(ALL) + 2)
        self.assertEqual(self.on(FAR, "saquery", "SWIR").count("SwitchInfoRecord"), 2)
        self.assertEqual(len(values("GUID", self.on(FAR, "saquery", "SMIR"))), 1)
        self.assertEqual(values("MGID", self.on(FAR, "saquery", "-g")), ["ff12:401b:ffff::ffff:ffff"])
        pkeys = self.on(FAR, "saquery", "--smkey", "1", "PKTR", str(lids[HOME, 1]))
        self.assertIn("0xffff 0x0000", pkeys)
        guid = self.port(HOME)["Port GUID"]
        self.assertIn(guid, self.on(FAR, "saquery", "GIR", str(lids[HOME, 1])))
        self.assertRegex(self.on(FAR, "saquery", "LFTR", "1/0"), rf"\s{lids[HOME, 2]}\s+2\n")

    def check_agents(self, lid: str, sm_lid: str) -> None:
        port = self.port(MANAGER)
        self.assertEqual((port["State"], port["Rate"], port["Base lid"], port["SM lid"]),
                         ("Active", "40", lid, sm_lid))
        self.assertEqual(values("PortGuid", self.on(HOME, "smpquery", "nodeinfo", lid)),
                         [port["Port GUID"]])
        self.assertEqual(values("SMLid", self.on(HOME, "smpquery", "portinfo", lid)), [sm_lid])
        for address in (["-D", "0,1,130,1"], ["-c", "1", "0,130,1"], ["-G", port["Port GUID"]]):
            self.assertIn(MANAGER, self.on(HOME, "smpquery", "nodedesc", *address))
        self.assertIn("0xffff 0x0000", self.on(HOME, "smpquery", "pkeys", lid))
        self.assertRegex(self.on(HOME, "sminfo"), rf"sm lid {sm_lid} .*SMINFO_MASTER")
        self.assertIn(f"{END_PORTS} valid lids", self.on(HOME, "ibroute", "1"))
        self.assertRegex(self.on(HOME, "ibtracert", self.lid(FAR), lid),
                         r'(?s)"node1".*switch 1.*\[130\].*switch 2.*"manager"')

    def check_traffic(self, lid: str) -> None:
        self.await_ping(HOME, lid)
        # A ping that is resent would be counted twice. This one comes after any that were.
        ping = ("ibping", "-f", f"-t{PATIENCE * 1000}", lid)
        self.assertIn("1 received", self.on(HOME, *ping, "-c1"))
        self.on(HOME, "perfquery", "-R", lid, "1")
        self.assertIn("20 received, 0% packet loss", self.on(HOME, *ping, "-c20"))
        for options in ([], ["-x"]):
            counters = self.on(HOME, "perfquery", *options, lid, "1")
            for way in ("Xmit", "Rcv"):
                self.assertEqual(numbers(f"Port{way}Pkts", counters), [20])
                self.assertEqual(numbers(f"Port{way}Data", counters), [20 * 256 // 4])

    def check_all(self, sm_lid: str) -> None:
        lids = self.check_topology()
        self.check_records(lids)
        self.check_agents(str(lids[MANAGER, 1]), sm_lid)
        self.check_traffic(str(lids[FAR, 1]))

    def test_65_nodes_before_during_and_after_opensm(self) -> None:
        self.add_nodes(*NODES)
        self.add_nodes(MANAGER)
        self.check_all("1")
        manager = self.opensm(MANAGER, *PATIENT)
        self.check_all(self.lid(MANAGER))
        self.assertEqual(manager.errors(), [])
        manager.process.terminate()
        self.assertEqual(manager.process.wait(), 0)
        self.assertEqual(manager.errors(), [])
        self.check_all("1")

    def test_library_keeps_its_contract(self) -> None:
        self.on(HOME, str(PROGRAMS / "subnet_umad"))


if __name__ == "__main__":
    unittest.main()
