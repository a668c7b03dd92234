"""ibal mad, and IBAL_CAPTURE as tshark reads it."""

import json
import os
import unittest
from pathlib import Path

from harness import ROOT, WINE, CommandTest, finish
from tshark import infiniband

PUBLIC_CAPTURE = ROOT.parent / "shared" / "captures" / "infiniband-erf.pcap"
COMMON = "mad.mgmtclass mad.classversion mad.method mad.attributeid"
RMPP = (
    "rmpp.rmppversion rmpp.rmpptype rmpp.rresptime rmpp.rmppflags rmpp.rmppstatus "
    "rmpp.segmentnumber rmpp.payloadlength rmpp.newwindowlast"
)


def data(flags: int, segment: int, length: int) -> tuple[object, ...]:
    return 3, 1, 0x12, 0, 1, 1, 0, flags, 0, segment, length, None


def ack(segment: int) -> tuple[object, ...]:
    return 3, 1, 0x92, 0, 1, 2, 0, 1, 0, segment, None, 0x41


class Mad(CommandTest):
    def capture(self, *args: str) -> Path:
        self.env["IBAL_CAPTURE"] = "run.pcap"
        path = self.folder / self.env["IBAL_CAPTURE"]
        path.unlink(missing_ok=True)
        self.output(*args)
        del self.env["IBAL_CAPTURE"]
        return path

    def test_the_transfers_of_2005_are_reproduced_field_for_field(self) -> None:
        for size, segments, first, last in (632, 4, 0x370, 0x34), (1568, 8, 0x6E0, 0xBC):
            path = self.capture("mad", "rmpp", f"--data-len={size}", "--paylen=whole-segments")
            packets = infiniband(path, f"{COMMON} {RMPP}")
            self.assertEqual([p[:4] for p in packets[:2]], [(3, 2, 1, 0x35), (3, 2, 0x81, 0x35)])
            self.assertFalse(packets[0][7] or packets[1][7])
            middle = [data(1, segment, first) for segment in range(2, segments)]
            self.assertEqual(
                packets[2:],
                [data(3, 1, first), ack(1), *middle, data(5, segments, last), ack(segments)],
            )

    def test_a_transfer_counts_valid_bytes_by_default(self) -> None:
        *packets, result = self.records("mad", "rmpp", "--class", "3", "--data-len", "632")
        lengths = [packet["rmpp"].get("payload_length") for packet in packets[2:]]
        self.assertEqual(lengths, [0x2C8, None, 0, 0, 0x34, None])
        self.assertEqual((result["segments"], result["intact"]), (4, True))

    def test_transfers_of_other_classes_and_sizes(self) -> None:
        for mgmt_class, size, segments in ("0x30", "0", 1), ("6", "193", 2), ("0x4f", "1M", 4855):
            result = self.records("mad", "rmpp", "--class", mgmt_class, "--data-len", size)[-1]
            self.assertEqual(result["segments"], segments)

    def test_wrong_calls(self) -> None:
        self.assert_refused(self.ibal("mad"), 2, '"trace" or "rmpp"')
        self.assert_refused(self.ibal("mad", "rmpp", "--class", "7"), 2, "no RMPP")
        self.assert_refused(self.ibal("mad", "rmpp", "--data-len", "17M"), 2, "--data-len")

    def test_trace_shows_another_processes_mads_as_they_pass(self) -> None:
        tracer = self.start("mad", "trace", "--json", "--count", "8", bufsize=0)
        assert tracer.stderr
        self.assertIn(b"watching", tracer.stderr.readline())
        sent = self.records("mad", "rmpp")[:-1]
        self.assertEqual([json.loads(line) for line in finish(tracer).out.splitlines()], sent)

    def assert_trace_agrees_with_tshark(self, path: Path) -> None:
        keys = "class_id", "class_version", "method_id", "attribute_id", "source_qp", "dest_qp"
        traced = [
            (*(mad[key] for key in keys), int(mad["tid"], 0))
            for mad in self.records("mad", "trace", str(path))
        ]
        fields = f"{COMMON} deth.srcqp bth.destqp mad.transactionid"
        self.assertEqual(traced, infiniband(path, fields, "infiniband.mad"))
        self.assertGreaterEqual(len(traced), 8)

    @unittest.skipIf(WINE, "the Windows build has no libpcap")
    def test_trace_reads_our_capture(self) -> None:
        path = self.capture("mad", "rmpp")
        self.assert_trace_agrees_with_tshark(path)
        text = self.output("mad", "trace", "-", feed=path.read_bytes())
        self.assertIn("SubnAdm v2 GetResp(PathRecord)", text)
        self.assertIn("RMPP DATA segment 4 Last, PayloadLength 0x34", text)
        cut = self.ibal("mad", "trace", "-", feed=path.read_bytes()[:-9])
        self.assert_refused(cut, 1)
        self.assertEqual(cut.out.splitlines(), text.splitlines()[:-1])

    @unittest.skipIf(WINE or not PUBLIC_CAPTURE.exists(), "needs libpcap and the public capture")
    def test_trace_reads_a_capture_of_real_hardware(self) -> None:
        self.assert_trace_agrees_with_tshark(PUBLIC_CAPTURE)

    def test_a_capture_has_connected_traffic_in_packets(self) -> None:
        path = self.capture("pingpong", "--size", "9000", "--iterations", "1")
        self.assertEqual(infiniband(path, "bth.opcode", "_ws.malformed"), [])
        sends = infiniband(path, "bth.destqp bth.opcode bth.psn", "infiniband.bth.opcode <= 3")
        one_way = [packet for packet in sends if packet[0] == sends[0][0]]
        self.assertGreaterEqual(len(one_way), 300)
        start = one_way[0][2] or 0
        for i, (_, opcode, psn) in enumerate(one_way):
            self.assertIn(opcode, ({0}, {1}, {2, 3})[i % 3])  # first, middle, last
            self.assertEqual(psn, (start + i) % (1 << 24))

    @unittest.skipIf(WINE, "needs a FIFO")
    def test_a_second_process_makes_no_file_beside_a_pipe_or_a_device(self) -> None:
        pipe, device = self.folder / "pipe", self.folder / "device"
        os.mkfifo(pipe)
        device.symlink_to(os.devnull)
        reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        for path in pipe, device:
            self.env["IBAL_CAPTURE"] = path.name
            first = self.start("mad", "trace", bufsize=0)
            assert first.stderr
            self.assertIn(b"watching", first.stderr.readline())
            self.output("devices")
            self.assertEqual(list(self.folder.glob(f"{path.name}.*")), [])
        self.assertEqual(len(os.read(reader, 4096)), 24)  # one file header

    @unittest.skipIf(WINE, "needs a FIFO")
    def test_a_pipe_whose_reader_goes_does_not_end_the_program(self) -> None:
        pipe = self.folder / "pipe"
        os.mkfifo(pipe)
        self.env["IBAL_CAPTURE"] = pipe.name
        program = self.start("pingpong", "--iterations", "2000")
        with pipe.open("rb") as reader:
            self.assertEqual(len(reader.read(4096)), 4096)
        self.assertEqual(program.wait(60), 0)

    def test_a_capture_has_datagrams(self) -> None:
        path = self.capture("pingpong", "--transport", "ud", "--iterations", "1")
        opcodes = infiniband(path, "bth.opcode")
        self.assertGreaterEqual(len(opcodes), 200)
        self.assertEqual(set(opcodes), {(100,), (101,)})


unittest.main()
