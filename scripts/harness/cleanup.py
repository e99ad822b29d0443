"""Clean-up that happens however this process ends, even by SIGKILL."""

import contextlib
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence

# The writing ends of the pipes on which the commands of the enclosing contexts wait.
enclosing: list[int] = []


@contextlib.contextmanager
def afterwards(command: Sequence[str], env: Mapping[str, str] | None = None) -> Iterator[None]:
    """Runs a command when the context ends or this process dies. Inner commands run first."""
    reader, writer = os.pipe()
    waiter = subprocess.Popen(
        ["sh", "-c", 'read -r _; exec "$@"', "sh", *command],
        stdin=reader,
        stdout=subprocess.DEVNULL,
        cwd="/",
        env=env,
        pass_fds=enclosing,
        start_new_session=True,
    )
    os.close(reader)
    enclosing.append(writer)
    try:
        yield
    finally:
        os.close(enclosing.pop())
        waiter.wait()
