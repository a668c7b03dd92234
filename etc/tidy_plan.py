"""
Writes the Ninja file with which etc/lint runs clang-tidy only on what has changed.

Usage: tidy_plan.py FOLDER BUILD...

The target for a source file is its path in the checkout, with ".ok" added. It is tidied with the
flags of the first BUILD that compiles it.
"""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# `digest` is in the command so that Ninja runs it again when the flags or the settings change.
RULE = """rule tidy
  command = clang-tidy --quiet -p . "--header-filter=^$root/" $in $
      "--extra-arg=-Wp,-MD,$$PWD/"$out.d --extra-arg=-fno-caret-diagnostics && echo $digest >$out
  description = clang-tidy $in
  depfile = $out.d
  deps = gcc
"""


def escape(path: Path) -> str:
    return str(path).replace("$", "$$").replace(" ", "$ ").replace(":", "$:")


def settings_of(source: Path) -> str:
    files = (ROOT / folder / ".clang-tidy" for folder in source.parents)
    return "".join(file.read_text() for file in files if file.exists())


def main(folder: Path, builds: list[Path]) -> None:
    entries: dict[Path, dict[str, str]] = {}
    for build in builds:
        for entry in json.loads((build / "compile_commands.json").read_text()):
            if (file := Path(entry["file"])).is_relative_to(ROOT):
                entries.setdefault(file.relative_to(ROOT), entry)

    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    plan = [f"root = {escape(ROOT)}", RULE]
    for source, entry in entries.items():
        digest = hashlib.sha256((version + entry["command"] + settings_of(source)).encode())
        plan.append(f"build {escape(source)}.ok: tidy {escape(ROOT / source)}")
        plan.append(f"  digest = {digest.hexdigest()}")
    (folder / "build.ninja").write_text("\n".join(plan) + "\n")
    (folder / "compile_commands.json").write_text(json.dumps(list(entries.values())))


main(Path(sys.argv[1]), [Path(build) for build in sys.argv[2:]])
