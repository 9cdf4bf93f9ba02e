#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Run rdma-core's own tests, unmodified, each in a process of its own.

    run.py outcomes DEVICE [--gid N]     print "TEST pass|fail|skip REASON" for every test
    run.py listed KIND DEVICE [--gid N]  run the must-pass list of a kind of card; print TAP
"""
import fnmatch
import importlib
import os
import random
import signal
import sys
import tempfile
import unittest
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from typing import IO, NoReturn

HERE = Path(__file__).resolve().parent
UNPACKED = HERE.parents[1] / "build" / "pyverbs"
TIME_LIMIT = 120
# Some tests draw the features that they need at random, so a list holds for one seed.
SEED = 1


def load_tests(device: str, options: Sequence[str]) -> dict[str, unittest.TestCase]:
    """Return the tests by name, as "module.Class.method" without the "test_" prefixes."""
    def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
        for item in suite:
            yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]

    sys.path[:0] = [str(UNPACKED), str(UNPACKED / "tests")]
    sys.argv[1:] = ["--dev", device, *options]
    tests = importlib.import_module("tests")
    tests.parser.parse_args()
    return {test.id().removeprefix("tests").replace(".test_", ".")[1:]: test
            for test in flatten(unittest.defaultTestLoader.loadTestsFromModule(tests))}


def run_in_child(test: unittest.TestCase, log: IO[str]) -> NoReturn:
    os.setsid()
    os.dup2(log.fileno(), 1)
    os.dup2(log.fileno(), 2)
    signal.alarm(TIME_LIMIT)
    random.seed(f"{SEED} {test.id()}")
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    for _, text in result.errors + result.failures + result.skipped:
        print(text, flush=True)
    os._exit(1 if not result.wasSuccessful() else 2 if result.skipped else 0)


def run(test: unittest.TestCase) -> tuple[str, list[str]]:
    """Return the outcome, and the lines that the test printed."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        sys.stdout.flush()
        pid = os.fork()
        if not pid:
            run_in_child(test, log)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        log.seek(0)
        lines = [line for line in log.read().splitlines() if line]
    if status < 0:
        lines.append(f"killed: {signal.strsignal(-status)}")
    return {0: "pass", 2: "skip"}.get(status, "fail"), lines


def rows(path: Path) -> list[str]:
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def must_pass(kind: str, present: Container[str]) -> list[str]:
    """A "?" follows each test that only some releases of rdma-core have."""
    return [name for name, *mark in map(str.split, rows(HERE / "must-pass" / kind))
            if not mark or name in present]


def has_reason(kind: str, name: str) -> bool:
    """A reason is an unindented line; the indented ones below it are "KINDS TEST...", as globs."""
    for row in rows(HERE / "reasons"):
        if row[0].isspace():
            kinds, *patterns = row.split()
            if (any(fnmatch.fnmatchcase(kind, glob) for glob in kinds.split(",")) and
                    any(fnmatch.fnmatchcase(name, glob) for glob in patterns)):
                return True
    return False


def outcomes(device: str, *options: str) -> None:
    for name, test in load_tests(device, options).items():
        outcome, lines = run(test)
        print(name, outcome, *lines[-1:])
        if outcome == "fail":
            print(f"{name}:", *lines, sep="\n  ", file=sys.stderr)


def listed(kind: str, device: str, *options: str) -> None:
    tests = load_tests(device, options)
    names = must_pass(kind, tests)
    print(f"1..{len(names) + 1}")
    for name in names:
        outcome, lines = run(tests[name]) if name in tests else ("fail", ["no such test"])
        if outcome == "pass":
            print(f"ok - {name}")
        else:
            print(f"not ok - {name}", outcome, *lines, sep="\n# ")
    unexplained = [name for name in tests if name not in names and not has_reason(kind, name)]
    print("not ok" if unexplained else "ok", "- every other test has a reason")
    for name in unexplained:
        print("#", name)


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]] = {"outcomes": outcomes, "listed": listed}
    if len(sys.argv) < 3 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
