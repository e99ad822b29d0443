#!/usr/bin/env python3
"""Runs the test suite against a private installation, several tests at a time.

With no arguments it runs everything. An argument is a kind (regress, isolation, tap, unit,
emulated) or a test's file. GPU_INDEX_DEVICE sets gpu_index.device for every test. At a large
GPU_INDEX_TEST_SCALE, a test's rounds are divided among several seeds, which run side by side.
"""

import argparse
import contextlib
import functools
import math
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from harness.installation import (
    DATA,
    PROCESSORS,
    ROOT,
    Installation,
    make,
    pg_config,
    private_installation,
    unprivileged,
)

# The regression files run one after another, so they start first.
KINDS = {
    "regress": "sql/[a-z]*.sql",
    "tap": "test/t/*.pl",
    "emulated": "test/unit/*_test.c",
    "unit": "test/unit/*_test.c",
    "isolation": "test/specs/*.spec",
}
PGXS = Path(pg_config("pgxs")).parents[1]
DEVICE = os.environ.get("GPU_INDEX_DEVICE") or "auto"
LOGS = ROOT / "log"
SCALE = int(os.environ.get("GPU_INDEX_TEST_SCALE") or 1)
SEED = int(os.environ.get("GPU_INDEX_TEST_SEED") or 1)

# The largest scale for one seed of a test whose rounds are a multiple of the scale, unless the
# test spreads them over the processors itself.
SEED_SCALE = 10
MULTIPLIES = re.compile(r"\* scale\(\)|unit_scale\(\)")
SPREADS = re.compile(r"\bprocessors\(\)|\bspread_rounds\(")

# Processes take turns on a GPU, so a unit test's seeds then share one, which runs alone.
SHARES_GPU = DEVICE == "gpu" and SCALE > SEED_SCALE

# TAP, and the lines of pg_regress 15.
SKIPPED = re.compile(r"^(ok |1\.\.0 ).*# skip", re.IGNORECASE | re.MULTILINE)
PASSED = re.compile(r"^ok \d|^test \S+ +\.\.\. ok", re.MULTILINE)
FAILED = re.compile(r"^not ok \d|^test \S+ +\.\.\. FAILED", re.MULTILINE)
SUMMARY = re.compile(r"^# Summary: .*\n", re.MULTILINE)


@dataclass
class Test:
    name: str
    command: list[str]
    directory: Path
    environment: dict[str, str] = field(default_factory=dict)
    alone: bool = False


@dataclass
class Tally:
    passed: int
    failed: int
    skipped: int


def server_settings() -> str:
    """Lines for the postgresql.conf of every cluster that a test starts."""
    settings = f"gpu_index.device = {DEVICE}\n"
    if limit := os.environ.get("GPU_INDEX_TEST_MEMORY_MB"):
        settings += f"gpu_index.memory_limit = {limit}MB\n"
    return settings


def seeds(file: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """The name and the environment of each run of a test. Their scales add up to SCALE."""
    text = file.read_text(encoding="utf-8")
    count = math.ceil(SCALE / SEED_SCALE)
    if count == 1 or not MULTIPLIES.search(text) or SPREADS.search(text):
        yield file.stem, {}
        return
    for number in range(count):
        seed, scale = str((SEED - 1) * count + number + 1), str((SCALE + number) // count)
        environment = {"GPU_INDEX_TEST_SEED": seed, "GPU_INDEX_TEST_SCALE": scale}
        yield f"{file.stem} seed {seed} scale {scale}", environment


def regress_test(installation: Installation, source: Path, kind: str, files: list[Path]) -> Test:
    directory = installation.directory(kind)
    program = "regress/pg_regress" if kind == "regress" else "isolation/pg_isolation_regress"
    command = [
        str(PGXS / "test" / program),
        f"--bindir={installation.path('bindir')}",
        f"--inputdir={source if kind == 'regress' else source / 'test'}",
        f"--outputdir={directory}",
        f"--temp-instance={directory / 'instance'}",
        *["--load-extension=gpu_index", "--encoding=UTF8", "--no-locale"],
        f"--temp-config={source / 'settings.conf'}",
    ]
    return Test(kind, command + [file.stem for file in files], directory)


def tap_tests(installation: Installation, source: Path, files: list[Path]) -> Iterator[Test]:
    # Some builds of PostgreSQL lack the TAP modules; Debian's then serve.
    libraries = [source / "test/lib", PGXS / "test/perl"]
    libraries += sorted(Path("/usr/lib/postgresql").glob("*/lib/pgxs/src/test/perl"))
    for file in files:
        for name, seeded in seeds(file):
            directory = installation.directory(file.stem)
            environment = seeded | {
                "PERL5LIB": ":".join([*map(str, libraries), os.environ.get("PERL5LIB", "")]),
                "PG_REGRESS": str(PGXS / "test/regress/pg_regress"),
                "TEMP_CONFIG": str(source / "settings.conf"),
                "TESTDIR": str(directory),
                "TESTDATADIR": str(directory / "tmp_check"),
                "TESTLOGDIR": str(directory / "tmp_check/log"),
                "GPU_INDEX_SOURCE": str(source),
                "GPU_INDEX_DATA": str(DATA),
            }
            yield Test(name, ["perl", str(source / "test/t" / file.name)], directory, environment)


def unit_tests(installation: Installation, kind: str, files: list[Path]) -> Iterator[Test]:
    together = kind == "unit" and SHARES_GPU
    flavor = ["EMULATE=1"] if kind == "emulated" else ["SHARED=1"] if together else []
    build = make("build-directory", *flavor).strip()
    loader = [f"{build}/test/together"] if together else []
    programs = [f"{build}/test/unit/{file.stem}" for file in files]
    make(*flavor, *loader, *programs)
    for file, program in zip(files, programs, strict=True):
        directory = installation.directory(kind)
        command = [str(shutil.copy(ROOT / part, directory)) for part in (*loader, program)]
        runs = dict(seeds(file))
        if together:
            numbers = [seeded.get("GPU_INDEX_TEST_SEED", str(SEED)) for seeded in runs.values()]
            # The last run has the largest scale. By default, streams share eight queues.
            environment = [*runs.values()][-1] | {"CUDA_DEVICE_MAX_CONNECTIONS": "32"}
            yield Test(f"{kind} {file.stem}", command + numbers, directory, environment, alone=True)
        else:
            yield from (Test(f"{kind} {name}", command, directory, runs[name]) for name in runs)


def collect(installation: Installation, wanted: list[str]) -> Iterator[Test]:
    # The server's user may be unable to read the checkout.
    source = installation.work / "source"
    for part in ("sql", "expected", "test", "docs", "examples"):
        shutil.copytree(ROOT / part, source / part)
    for file in ROOT.glob("*.md"):
        shutil.copy(file, source)
    (source / "settings.conf").write_text(server_settings(), encoding="utf-8")

    named = {Path(name).resolve() for name in wanted}
    for kind, pattern in KINDS.items():
        files = [
            file
            for file in sorted(ROOT.glob(pattern))
            if "--" not in file.name and (kind in wanted or (file in named and kind != "emulated"))
        ]
        if files and kind == "tap":
            yield from tap_tests(installation, source, files)
        elif files and kind in ("regress", "isolation"):
            yield regress_test(installation, source, kind, files)
        elif files:
            yield from unit_tests(installation, kind, files)


def keep_logs(test: Test) -> str:
    """Copies a failed test's logs to log/, and returns its differences, if it has any."""
    target = LOGS / test.name.replace(" ", "_")
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for pattern in ("log/*", "tmp_check/log/*", "results/*", "regression.diffs"):
        for file in test.directory.glob(pattern):
            shutil.copy(file, target)
    differences = target / "regression.diffs"
    shown = differences.read_text(errors="replace")[:8000] if differences.exists() else ""
    return f"{shown}Logs are in {target}\n"


def run(installation: Installation, test: Test, limit: int) -> Tally:
    start = time.monotonic()
    result = subprocess.run(
        unprivileged(["timeout", "-k", "5", str(limit), *test.command]),
        cwd=test.directory,
        env=installation.environment() | test.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    output = result.stdout.decode(errors="replace")
    skips = SKIPPED.findall(output)
    tally = Tally(
        passed=len(PASSED.findall(output)) - skips.count("ok "),
        failed=max(len(FAILED.findall(output)), int(result.returncode != 0)),
        skipped=len(skips),
    )
    verdict = "FAILED" if tally.failed else "ok" if tally.passed else "skipped"
    report = f"{test.name:<52}{verdict:<8}{tally.passed:>6}{time.monotonic() - start:>8.1f} s\n"
    if not tally.failed:
        report += "".join(SUMMARY.findall(output))
    else:
        lines = [line for line in output.splitlines(True) if not PASSED.match(line)]
        report += "".join(lines[-80:]) + keep_logs(test)
    print(report, end="", flush=True)
    return tally


@contextlib.contextmanager
def older_installation() -> Iterator[None]:
    """Points GPU_INDEX_OLD_BINDIR, if it is set, at a copy that has the extension."""
    if not (programs := os.environ.get("GPU_INDEX_OLD_BINDIR")):
        yield
        return
    with private_installation(f"{programs}/pg_config") as installation:
        os.environ["GPU_INDEX_OLD_BINDIR"] = str(installation.path("bindir"))
        yield


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*")
    parser.add_argument("--jobs", type=int, default=PROCESSORS)
    parser.add_argument("--timeout", type=int, default=1800, help="seconds for each test")
    arguments = parser.parse_args()
    # With a GPU forced, the unit tests run the real kernels.
    everything = [kind for kind in KINDS if kind != "emulated" or DEVICE != "gpu"]

    with (
        older_installation(),
        private_installation() as installation,
        ThreadPoolExecutor(arguments.jobs) as pool,
    ):
        tests = list(collect(installation, arguments.tests or everything))
        # A run of all a test's rounds may be the longest, so those start first.
        tests.sort(key=lambda test: int(test.environment.get("GPU_INDEX_TEST_SEED", 0)))
        print(f"{pg_config('version')}, gpu_index.device = {DEVICE}", flush=True)
        start = functools.partial(run, installation, limit=arguments.timeout)
        tallies = list(pool.map(start, [test for test in tests if not test.alone]))
        tallies += [start(test) for test in tests if test.alone]
    if skipped := sum(tally.skipped for tally in tallies):
        print(f"{skipped} skipped")
    failed = sum(tally.failed for tally in tallies)
    print(f"{sum(tally.passed for tally in tallies)} passed, {failed} failed")
    return 1 if failed or not tests else 0


if __name__ == "__main__":
    sys.exit(main())
