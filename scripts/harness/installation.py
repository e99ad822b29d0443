"""A private copy of PostgreSQL with the extension installed, so the system's stays untouched."""

import contextlib
import functools
import os
import pwd
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .cleanup import afterwards

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("GPU_INDEX_DATA") or ROOT.parent / "shared" / "data")
PG_CONFIG = os.environ.get("PG_CONFIG") or "pg_config"
PROCESSORS = len(os.sched_getaffinity(0))
SERVER_USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


@functools.cache
def pg_config(option: str, program: str = PG_CONFIG) -> str:
    return subprocess.check_output([program, f"--{option}"], text=True).strip()


def make_lines(*arguments: str) -> Iterator[str]:
    """Runs make in the checkout, and yields each line as it is printed."""
    command = [
        "make",
        "--no-print-directory",
        f"-j{PROCESSORS}",
        f"PG_CONFIG={PG_CONFIG}",
        *arguments,
    ]
    environment = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MAKELEVEL")}
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, text=True, stdout=subprocess.PIPE
    ) as process:
        yield from process.stdout or ()
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)


def make(*arguments: str) -> str:
    """The same without echoing commands. Returns what they printed."""
    return "".join(make_lines("-s", *arguments))


def unprivileged(command: list[str]) -> list[str]:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return command
    identity = [f"--reuid={SERVER_USER.pw_uid}", f"--regid={SERVER_USER.pw_gid}", "--clear-groups"]
    return ["setpriv", *identity, *command]


@dataclass(frozen=True)
class Installation:
    work: Path
    root: Path  # of the copy
    program: str  # the pg_config of the original

    def path(self, option: str) -> Path:
        """Where one of pg_config's directories lies in the copy."""
        return self.root / pg_config(option, self.program).lstrip("/")

    def directory(self, name: str) -> Path:
        """A new directory that the server's user owns."""
        path = Path(tempfile.mkdtemp(prefix=f"{name}.", dir=self.work))
        os.chown(path, SERVER_USER.pw_uid, SERVER_USER.pw_gid)
        path.chmod(0o755)
        return path

    def environment(self) -> dict[str, str]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PG", "LC_"))}
        return inherited | {
            "PATH": f"{self.path('bindir')}:{os.environ['PATH']}",
            "HOME": str(self.work),
            "USER": SERVER_USER.pw_name,
            "LANG": "C.UTF-8",
        }


def link_tree(source: Path, target: Path) -> None:
    """Mirrors a directory with links, leaving out any installed copy of the extension."""
    target.mkdir(parents=True, exist_ok=True)
    for item in source.iterdir():
        if item.name in ("extension", "tsearch_data"):
            link_tree(item, target / item.name)
        elif not item.name.startswith("gpu_index") and not (target / item.name).exists():
            (target / item.name).symlink_to(item)


@contextlib.contextmanager
def private_installation(program: str = PG_CONFIG) -> Iterator[Installation]:
    """Builds the extension and installs it into a copy that lasts as long as the context."""
    os.umask(0o022)
    directory = tempfile.mkdtemp(prefix="gpu_index.")
    with afterwards(["rm", "-rf", directory]):
        work = Path(directory)
        work.chmod(0o755)
        installation = Installation(work, work / "install", program)
        # The programs find the other directories relative to their own real path.
        shutil.copytree(pg_config("bindir", program), installation.path("bindir"))
        for option in ("pkglibdir", "sharedir"):
            link_tree(Path(pg_config(option, program)), installation.path(option))
        # Tests write dictionary files of their own.
        os.chown(installation.path("sharedir") / "tsearch_data", SERVER_USER.pw_uid, -1)
        # Those of conda-forge cannot be moved, so the extension goes into that environment.
        probe = [str(installation.path("bindir") / "pg_config"), "--pkglibdir"]
        if not subprocess.check_output(probe, text=True).startswith(directory):
            installation = Installation(work, Path("/"), program)
        output = make("install", f"PG_CONFIG={program}", f"DESTDIR={installation.root}")
        print(output, end="", flush=True)
        # Tests of ALTER EXTENSION UPDATE start from the scripts of earlier releases.
        for script in ROOT.glob("test/fixtures/gpu_index--*.sql"):
            shutil.copy(script, installation.path("sharedir") / "extension")
        yield installation
