"""ibal cqe."""

import json
import unittest
from typing import Any

from harness import CommandTest, Outcome

# From real cards, as users pasted them in ofiwg/libfabric issue 4283 and spdk/spdk issue 961. The
# expected values are those that the vendor's library reported beside them.
ZEROS = "00000000 00000000 00000000 00000000"
READ = [ZEROS, ZEROS, "00000002 00000000 00000000 00000000", "00000000 00008813 10012abe 0dd0c1d3"]
SEND = [ZEROS, ZEROS, "000000b3 00000000 00000000 00000000", "00000000 93005204 0a0019a1 c0921cd2"]
READ_SAYS = ("IB_WC_RDMA_READ", "IB_WCS_REM_ACCESS_ERR", 0x12ABE, 0x88)
SEND_SAYS = ("IB_WC_SEND", "IB_WCS_LOCAL_PROTECTION_ERR", 0x19A1, 0x52)
HEADING = "mlx5: node1: got completion with error:"

MLX4_FAILURE = "0000004a 00000000 00000000 00000000 00000000 00000000 00038115 0000005e"
MLX4_SAYS = ("IB_WC_SEND", "IB_WCS_TIMEOUT_RETRY_ERR", 0x4A, 0x81)
MTHCA_FAILURE = "00000405 00000000 00000000 00000000 05f90000 00000000 00000040 fe000000"
MTHCA_SAYS = ("IB_WC_RECV", "IB_WCS_WR_FLUSHED_ERR", 0x405, 0xF9)


def with_offsets(rows: list[str], form: str) -> list[str]:
    return [form.format(16 * i, bytes.fromhex(row).hex(" ")) for i, row in enumerate(rows)]


def forms_of(rows: list[str]) -> dict[str, list[str]]:
    """The ways in which programs print an entry, and people paste it."""
    dpdk = [line.upper() for line in with_offsets(rows, "{:08x}: {} | 00 11 22 ab.....")]
    return {
        "words": [HEADING, *rows],
        "bare": rows,
        "kernel": with_offsets(rows, "[ 1234.567890] {:08x}: {}"),
        "kernel with text": with_offsets(rows, "cqe_dump: {:08x}: {}  ab cd..........."),
        "journal": with_offsets(rows, "Jan 12 08:10:11 host-12 kernel: {:08x}: {}"),
        "dpdk": ["MLX5 Error CQ: at [0x17ffb2000], len=64", *dpdk],
        "hexdump": with_offsets(rows, "{:08x}  {}  |................|"),
        "mpi": [f"[1,12]<stderr>:{row}" for row in rows],
        "time stamps": [f"2021-03-04 10:11:12 node 12 | {row}" for row in rows],
        "quoted": [f"> {row}  " for row in rows],
        "coloured": [f"\x1b[31m{row}\x1b[0m" for row in rows],
        "double spaced": [f"{row}\n" for row in rows],
        "interleaved": [HEADING, *rows[:2], "rank 3: 12345678 bytes sent", *rows[2:]],
        "one line": [" ".join([HEADING, *rows])],
        "one number": ["".join(rows).replace(" ", "")],
        "array": [", ".join(f"0x{word}" for word in row.split()) + "," for row in rows],
        "syslog": [ZEROS, f"app: message repeated 1 times: [ {ZEROS}]", *rows[2:]],
        "wide slot": [ZEROS] * 4 + rows,
    }


class Cqe(CommandTest):
    def feed(self, text: str, *options: str, encoding: str = "utf-8") -> Outcome:
        (self.folder / "log").write_bytes(text.encode(encoding))
        return self.ibal("cqe", *options, "log")

    def entries(self, text: str, *options: str, encoding: str = "utf-8") -> list[dict[str, Any]]:
        outcome = self.feed(text, "--json", *options, encoding=encoding)
        self.assertEqual(outcome.status, 0, outcome.err)
        return [json.loads(line) for line in outcome.out.splitlines()]

    def says(self, text: str, *options: str, encoding: str = "utf-8") -> list[tuple[Any, ...]]:
        keys = ("wc_type", "status", "local_qp", "vendor_specific")
        entries = self.entries(text, *options, encoding=encoding)
        return [tuple(entry[key] for key in keys) for entry in entries]

    def test_every_form_gives_what_the_vendor_reported(self) -> None:
        noise = ["commit " + "3f" * 20, "sha256:" + "a0" * 32, "req 12345678 9abcdef0 failed"]
        for (name, read), send in zip(forms_of(READ).items(), forms_of(SEND).values()):
            with self.subTest(name):
                text = "\n".join([*noise, *read, *send, *noise, *read])
                self.assertEqual(self.says(text), [READ_SAYS, SEND_SAYS, READ_SAYS])

    def test_line_ends_and_encodings_make_no_difference(self) -> None:
        for end, encoding in (("\r\n", "utf-8-sig"), ("\r", "ascii"), ("\r\n", "utf-16")):
            self.assertEqual(self.says(end.join(READ), encoding=encoding), [READ_SAYS])
        self.assertEqual(self.says("\n".join(READ).replace(" ", "\u00a0")), [READ_SAYS])

    def test_standard_input_is_explained_in_words(self) -> None:
        text = self.output("cqe", feed="\n".join(READ).encode())
        for phrase in ("RDMA read", "0x12abe", "vendor syndrome 0x88", "rkey"):
            self.assertIn(phrase, text)

    def test_32_bytes_need_a_format(self) -> None:
        log = f"mlx4_core: CQE contents {MLX4_FAILURE}\n" * 2
        outcome = self.feed(log)
        self.assertEqual((outcome.status, outcome.out), (2, ""))
        self.assertIn("--format mlx4", outcome.err)
        self.assertEqual(self.says(log, "--format", "mlx4"), [MLX4_SAYS] * 2)
        words = [f"  [{4 * i:2x}] {word}" for i, word in enumerate(MTHCA_FAILURE.split())]
        self.assertEqual(self.says("\n".join(words * 2), "--format", "mthca"), [MTHCA_SAYS] * 2)

    def test_a_receive_shows_its_sender_and_checksums(self) -> None:
        entry = "00000051 01020304 8000002a 30000007 14400004 00000828 0005ffff 00000002"
        (got,) = self.entries(entry, "--format", "mlx4")
        expected = {"length": 0x828, "immediate_data": 0x01020304, "remote_qp": 42, "grh": True}
        expected |= {"remote_lid": 7, "remote_sl": 3, "ip": "good", "tcp": "good"}
        self.assertEqual({key: got[key] for key in expected}, expected)
        self.assertEqual(got["udp"], "unchecked")

    def test_requests_and_unused_slots_are_not_taken_for_completions(self) -> None:
        unused = [ZEROS] * 3 + [ZEROS[:-2] + "f0"]
        entries = self.entries("\n".join([*READ, *unused, "WQE DUMP: WQ size 1024", *SEND]))
        self.assertEqual([("skipped" in entry) for entry in entries], [False, True])

    def test_a_short_entry_is_refused_and_its_neighbour_explained(self) -> None:
        kernel = forms_of(SEND)["kernel"]
        for short, cause in ((SEND[1:], "48 bytes"), ([kernel[0], *kernel[2:]], "missing")):
            outcome = self.feed("\n".join([HEADING, *short, HEADING, *READ]), "--json")
            self.assertEqual(outcome.status, 1)
            self.assertIn("lines 2 to 4", outcome.err)
            self.assertIn(cause, outcome.err)
            self.assertEqual(json.loads(outcome.out)["local_qp"], 0x12ABE)

    def test_only_the_whole_phrase_of_syslog_repeats_a_row(self) -> None:
        for lines in (
            [f"message repeated 2 times: [ {ZEROS}]", *READ[2:]],
            [ZEROS, f"message repeated {ZEROS}", *READ[2:]],
            [ZEROS, ZEROS, f"message repeated {READ[2]}", READ[3]],
        ):
            self.assertEqual(self.says("\n".join(lines)), [READ_SAYS])

    def test_rows_folded_past_the_limit_are_refused(self) -> None:
        lines = [ZEROS, f"message repeated 1000000000 times: [ {ZEROS}]", *READ[2:]]
        self.assert_refused(self.feed("\n".join(lines)), 1, "folded")

    def test_no_entry_and_no_file_are_failures(self) -> None:
        for outcome, cause in (
            (self.feed("nothing here\n"), "no completion entry"),
            (self.ibal("cqe", "no-such-file"), "cannot read no-such-file"),
        ):
            self.assertEqual((outcome.status, outcome.out), (1, ""))
            self.assertIn(cause, outcome.err)


unittest.main()
