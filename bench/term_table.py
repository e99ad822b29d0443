"""The cuckoo term table's kernels alone, timed by cuckoo.cu. Scale 1 is 50 million keys."""

from lib import Bench, main, named
from lib.programs import run_program

KEYS = 50_000_000


def kernels(bench: Bench) -> None:
    for work, value, unit in run_program("cuckoo", round(KEYS * bench.scale)):
        operation, keys = work.split(", ")
        bound = 10 if operation == "find" else None
        bench.record(keys.capitalize(), value, unit, variant=operation, bound=bound)


SECTIONS = named(kernels)

if __name__ == "__main__":
    main(__doc__, SECTIONS, need_gpu=SECTIONS)
