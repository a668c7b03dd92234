"""Input that the commands might misread, and text that must stay text in what they print."""

import unittest

from harness import CommandTest

ZEROS = "00000000 00000000 00000000 00000000"
TAIL = ["00000002 00000000 00000000 00000000", "00000000 00008813 10012abe 0dd0c1d3"]


class FoldedLogs(CommandTest):
    def qps(self, *lines: str) -> list[int]:
        return [entry["local_qp"] for entry in self.records("cqe", feed="\n".join(lines).encode())]

    def test_only_the_whole_phrase_of_syslog_repeats_a_row(self) -> None:
        self.assertEqual(self.qps(f"message repeated 2 times: [ {ZEROS}]", *TAIL), [0x12ABE])
        self.assertEqual(self.qps(ZEROS, ZEROS, f"message repeated {TAIL[0]}", TAIL[1]), [0x12ABE])
        self.assertEqual(self.qps(ZEROS, f"message repeated {ZEROS}", *TAIL), [0x12ABE])

    def test_rows_folded_past_the_limit_are_refused(self) -> None:
        log = "\n".join([ZEROS, f"message repeated 1000000000 times: [ {ZEROS}]", *TAIL])
        self.assert_refused(self.ibal("cqe", feed=log.encode()), 1, "folded")


unittest.main()
