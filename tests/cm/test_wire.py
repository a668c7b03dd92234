"""Holds the CM's wire format to tshark: on our capture, and on a real one if ../shared has it."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

PROGRAMS = Path(sys.argv.pop())
REAL_CAPTURE = Path(__file__).resolve().parents[3] / "shared/captures/infiniband-erf.pcap"
ALL_TYPES = set("REQ MRA REJ REP RTU DREQ DREP SIDR_REQ SIDR_REP LAP APR".split())


def read_by_tshark(capture: Path) -> list[dict[str, ElementTree.Element]]:
    command = ["tshark", "-n", "-r", str(capture), "-Y", "infiniband.mad.mgmtclass == 7"]
    pdml = subprocess.run([*command, "-T", "pdml"], check=True, capture_output=True).stdout
    return [
        {field.attrib["name"]: field for field in packet.iter() if "name" in field.attrib}
        for packet in ElementTree.fromstring(pdml)
    ]


def bytes_of(packet: dict[str, ElementTree.Element]) -> bytes:
    header = (
        "baseversion mgmtclass classversion method status classspecific transactionid "
        "attributeid"
    ).split()
    start = "".join(packet[f"infiniband.mad.{name}"].attrib["value"] for name in header)
    return bytes.fromhex(start) + bytes(6) + bytes.fromhex(packet["infiniband.mad.data"].attrib["value"])


class Wire(unittest.TestCase):
    def compare(self, capture: Path) -> list[str]:
        """Requires that we and tshark read each field alike. Gives the messages' types."""
        packets = read_by_tshark(capture)
        ours = subprocess.run(
            [PROGRAMS / "cm_describe"],
            input=b"".join(map(bytes_of, packets)),
            check=True,
            capture_output=True,
        ).stdout.splitlines()
        types = []
        for packet, line in zip(packets, ours, strict=True):
            self.assertFalse({"_ws.malformed", "_ws.expert"} & packet.keys())
            fields = json.loads(line)
            types.append(fields.pop("type"))
            for name, value in fields.items():
                theirs = packet[f"infiniband.cm.{name}"].attrib
                found = theirs["value"] if isinstance(value, str) else int(theirs["show"], 0)
                self.assertEqual(found, value, name)
        return types

    def test_tshark_reads_our_messages_as_we_do(self) -> None:
        tests = (
            "connecting/each_message* connecting/both_qps* connecting/uc* "
            "connecting/rejected_request* paths/alternate* paths/lap_is* paths/path_with* "
            "datagram/reply*"
        ).split()
        with tempfile.TemporaryDirectory() as folder:
            captures = [Path(folder) / f"{number}.pcap" for number in range(len(tests))]
            for capture, test in zip(captures, tests):
                subprocess.run(
                    [PROGRAMS / "cm_suite", "--skip", "*/partner*", test],
                    env={**os.environ, "IBAL_ADAPTERS": "soft", "IBAL_CAPTURE": str(capture)},
                    check=True,
                    capture_output=True,
                )
            # Starting tshark takes longer than all the rest.
            whole = Path(folder) / "whole.pcap"
            subprocess.run(["mergecap", "-a", "-F", "pcap", "-w", whole, *captures], check=True)
            self.assertEqual(set(self.compare(whole)), ALL_TYPES)

    @unittest.skipUnless(REAL_CAPTURE.exists(), "there is no real capture")
    def test_real_exchanges_are_read_and_written_back_exactly(self) -> None:
        self.assertEqual(self.compare(REAL_CAPTURE), ["REQ", "REP", "RTU"] * 3)


if __name__ == "__main__":
    unittest.main()
