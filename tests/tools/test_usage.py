"""Help, wrong calls, and failures to start."""

import re
import shlex
import unittest

from harness import ROOT, WINE, CommandTest


class Usage(CommandTest):
    def commands(self) -> list[str]:
        return re.findall(r"^  (\w+)  +\w", self.output("--help"), re.MULTILINE)

    def test_help_lists_the_commands(self) -> None:
        self.assertLessEqual({"devices", "pingpong", "perf"}, set(self.commands()))
        self.assertEqual("replay" in self.commands(), not WINE)

    def test_each_command_has_help_with_an_example(self) -> None:
        for command in self.commands():
            with self.subTest(command):
                text = self.output(command, "--help")
                self.assertEqual(self.output("help", command), text)
                self.assertTrue(text.startswith(f"Usage: ibal {command}"))
                self.assertRegex(text, rf"(?s)Examples?:\n.*ibal {command}")

    def test_the_manual_has_every_option(self) -> None:
        manual = (ROOT / "docs/commands.md").read_text()
        for command in {"devices", "pingpong", "perf", "replay"} & set(self.commands()):
            for option in re.findall(r"^  (--[\w-]+)", self.output(command, "-h"), re.MULTILINE):
                self.assertIn(f"`{option}", manual)

    def test_version(self) -> None:
        self.assertRegex(self.output("--version"), r"^ibal \d+\.\d+\.\d+\n$")

    def test_a_wrong_call_gets_one_line_and_status_2(self) -> None:
        for call, words in {
            "": "name a command",
            "frob": 'unknown command "frob"',
            "'fr\nob'": 'unknown command "fr?ob"',
            "devices extra": 'unexpected argument "extra"',
            "devices --frob": 'unknown option "--frob"',
            "devices -xy": 'unknown option "-x"',
            "devices --json=1": '"--json=1"',
            "pingpong --size": "--size needs a value",
            "pingpong --size 0": "from 1 to 1073741824",
            "pingpong --size 2G": '"2G"',
            "pingpong --size -1": '"-1"',
            "pingpong --size 1.5K": '"1.5K"',
            "pingpong --size 8KK": '"8KK"',
            "pingpong --size 18446744073709551624": "--size takes",
            "pingpong --size 17179869185G": "--size takes",
            "pingpong --transport uc": "rc or ud",
            "perf --op send,frob": "send, write, read, fetch-add or compare-swap",
            "perf --size 64:8": "from 64 to",
            "perf --size 8,,16": '""',
            "perf --size 1:1G,1:1G,1:1G,1:1G,1:1G": "at most 128 sizes",
            "perf --op read --transport ud": "UD has only sends",
            "perf --op write --test latency --sleep": "needs spinning",
            "perf --cpus 0": "two numbers",
            "perf --tcp-port 1": "HOST or --listen",
            "fault port-down --seed 3": 'go with "packets"',
            "fault lid": "takes 1 value,",
            "help frob": 'unknown command "frob"',
            "perf --batch 65": "from 1 to 64",
            "perf --listen 127.0.0.1 --size 8": "the client chooses",
        }.items():
            with self.subTest(call):
                outcome = self.ibal(*shlex.split(call))
                self.assert_refused(outcome, 2, words, "--help")
                self.assertEqual(outcome.out, "")

    def test_what_the_device_lacks_gets_one_line_and_status_1(self) -> None:
        for call, words in {
            "pingpong --device frob": 'no device is called "frob"',
            "pingpong --port 3": "port 3 is missing",
            "pingpong --gid 999": "no GID at index 999",
            "pingpong --transport ud --size 4097": "the MTU is 4096",
            "perf --cpus 0,1023": "CPUs 0 and 1023",
        }.items():
            with self.subTest(call):
                self.assert_refused(self.ibal(*call.split()), 1, words)

    def test_an_unknown_adapter_points_at_the_log(self) -> None:
        self.env["IBAL_ADAPTERS"] = "frob"
        for command in "devices", "pingpong", "perf":
            self.assert_refused(self.ibal(command), 1, f"ibal {command}: ", "IBAL_LOG=debug")
        self.env["IBAL_LOG"] = "debug"
        self.assertIn("frob", self.ibal("devices").err)

    def test_a_failure_to_open_names_the_variables_that_are_set(self) -> None:
        self.env["IBAL_NODE"] = "no/such"
        outcome = self.ibal("devices")
        self.assert_refused(outcome, 1, "IBAL_NODE", "IBAL_LOG=debug")
        self.assertNotIn("IBAL_CAPTURE", outcome.err)

    @unittest.skipIf(WINE, "a fabric is not a folder on Windows")
    def test_an_unusable_fabric_folder_points_at_the_log(self) -> None:
        (self.folder / "file").touch()
        self.env["IBAL_FABRIC_DIR"] = str(self.folder / "file")
        self.assert_refused(self.ibal("pingpong"), 1, "IBAL_LOG=debug")

    @unittest.skipIf(WINE, "needs /dev/full")
    def test_results_that_cannot_be_written_are_a_failure(self) -> None:
        with open("/dev/full", "wb") as full:
            self.assert_refused(self.ibal("devices", stdout=full), 1, "cannot write")

    @unittest.skipUnless(WINE, "Linux has it")
    def test_windows_says_what_needs_linux(self) -> None:
        for command in "replay", "ipoib", "run":
            self.assert_refused(self.ibal(command, "x"), 1, "Linux")


unittest.main()
