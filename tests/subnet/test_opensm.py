"""OpenSM runs the subnet: nodes come and go, rivals hold an election, and our SA client asks it."""

import unittest

from subnet import PATIENT, PROGRAMS, Case, values


class Managed(Case):
    def test_nodes_that_come_and_go_are_noticed_without_sweeps(self) -> None:
        self.add_nodes("home")
        manager = self.opensm("manager", "--sweep", "0")
        sm_lid = self.lid("manager")
        for _ in range(12):
            port = self.port("visitor")
            self.assertEqual((port["State"], port["SM lid"]), ("Active", sm_lid))
        (server,) = self.add_nodes("late")
        self.await_ping("home", self.lid("late"))
        server.kill()
        self.eventually(lambda: self.names_seen_by("home") == {"home", "manager", "IBAL switch 1"})
        self.assertIsNone(manager.process.poll())

    def test_second_switch_joins_a_running_subnet(self) -> None:
        self.add_nodes("home")
        for number in range(62):
            self.on(f"past{number}", "ibstat")
        manager = self.opensm("manager", "--sweep", "0", *PATIENT)
        self.add_nodes("late")
        self.assertIn("IBAL switch 2", self.names_seen_by("home"))
        self.await_ping("home", self.lid("late"))
        self.assertEqual(manager.errors(), [])

    def test_link_that_goes_down_is_brought_up_again(self) -> None:
        self.add_nodes("home", "far")
        self.opensm("manager", "--sweep", "0")
        lid = self.lid("far")
        self.on("home", "ibportstate", "1", "3", "disable")
        self.eventually(lambda: lid not in values("lid", self.on("home", "saquery")))
        self.assertFalse(self.pings("home", lid))
        self.on("home", "ibportstate", "1", "3", "enable")
        self.eventually(lambda: self.port("far")["State"] == "Active")
        self.await_ping("home", lid)

    def test_its_lids_hold_until_it_dies(self) -> None:
        self.add_nodes("home", "far")
        first = self.lid("far")
        cache = self.folder / "opensm-manager"
        cache.mkdir()
        (cache / "guid2lid").write_text(f"{self.port('far')['Port GUID']} 0x0123 0x0123\n\n")
        manager = self.opensm("manager")
        self.assertEqual(self.lid("far"), str(0x123))
        self.await_ping("home", str(0x123))
        self.assertFalse(self.pings("home", first))
        manager.process.kill()
        self.await_embedded_sa("home")
        self.assertEqual(self.lid("far"), first)
        self.await_ping("home", first)
        self.assertEqual(self.names_seen_by("home"), {"home", "far", "IBAL switch 1"})

    def test_higher_priority_wins_and_the_standby_succeeds_it(self) -> None:
        self.add_nodes("home")
        settings = self.folder / "settings"
        # A handover that meets its heir in mid-discovery leaves both standing by, until they poll.
        settings.write_text("sminfo_polling_timeout 200\npolling_retry_number 2\n")
        low = self.opensm("low", "-F", str(settings), "--priority", "1")
        high = self.opensm("high", "-F", str(settings), "--priority", "9")
        self.eventually(lambda: "Entering STANDBY" in low.log())
        self.eventually(lambda: self.port("home")["SM lid"] == self.lid("high"))
        self.eventually(lambda: "SMINFO_STANDBY" in self.on("home", "sminfo", self.lid("low")))
        high.process.kill()
        self.eventually(lambda: self.port("home")["SM lid"] == self.lid("low"))
        low.process.kill()
        self.await_embedded_sa("home")

    def test_our_sa_client_passes_its_tests(self) -> None:
        self.add_nodes("near", "far")
        self.opensm("manager")
        self.on("near", str(PROGRAMS / "query_opensm"))


if __name__ == "__main__":
    unittest.main()
