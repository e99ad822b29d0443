"""What the benchmarks share: a cluster, timing, pgbench, and the figures.

A suite is a module of sections, run through main():

    def top(bench: Bench) -> None: ...
    main(__doc__, named(top))
"""

from harness.connection import Rows

from .bench import Bench, Load, WrongAnswerError
from .driver import Section, main, named
from .figures import Figure, Peer

__all__ = [
    "Bench",
    "Figure",
    "Load",
    "Peer",
    "Rows",
    "Section",
    "WrongAnswerError",
    "main",
    "named",
]
