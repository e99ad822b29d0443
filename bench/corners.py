"""Every operator and function, builds, writes and cold starts beside the usual alternative.

Each area of corner_cases/ runs on a small and a large input from a fresh seed, on each device.
"""

import functools
import importlib
import pkgutil
import re
from collections.abc import Sequence

import corner_cases
from harness import gcide
from lib import Bench, Figure, main, named, shared_tables, survey

SIZES = ("small", "large")

# How many cases the summary lists, and how many times slower auto is where it picked wrongly.
WORST, CLEARLY = 12, 1.4

# What the extension offers to queries. The rest serves its types, operators, views and methods.
OFFERED = """
    SELECT oprname FROM pg_operator WHERE oprcode::text LIKE 'gpu%'
    UNION SELECT proname FROM pg_proc p
     WHERE proname LIKE 'gpu%' AND NOT proargtypes::regtype[] && '{internal,cstring}'
       AND proname !~ '_(out|send|bind|on_shard|engine_.*)$'
       AND NOT EXISTS (SELECT FROM pg_operator WHERE oprcode = p.oid)
       AND NOT EXISTS (SELECT FROM pg_cast WHERE castfunc = p.oid)
       AND NOT EXISTS (SELECT FROM pg_aggregate WHERE aggtransfn = p.oid)
       AND prorettype <> 'event_trigger'::regtype
       AND coalesce(obj_description(p.oid, 'pg_proc'), '') NOT LIKE 'internal:%'
    ORDER BY 1"""


def sizes(bench: Bench) -> Sequence[str]:
    return [bench.arguments.size] if bench.arguments.size else SIZES


def tables(bench: Bench) -> None:
    """Saves time if several areas follow."""
    gcide.sentences()  # once, and not in each thread that needs them
    for size in sizes(bench):
        shared_tables.make(bench, size, shared_tables.MAKERS)


def area(name: str, bench: Bench) -> None:
    module = importlib.import_module(f"corner_cases.{name}")
    for size in sizes(bench):
        bench.db.rows("DROP SCHEMA IF EXISTS area, area_plain CASCADE")
        cases = survey.Survey(bench, size)
        with bench.attempt(f"{name}, {size}"):
            module.survey(cases)
        cases.close()


def print_worst(figures: Sequence[Figure]) -> None:
    for device in ("auto", "cpu", "gpu"):
        if on_device := [figure for figure in figures if figure.variant.endswith(device)]:
            print(f"The worst with gpu_index.device = {device}:")
            print(*sorted(on_device, key=lambda figure: figure.gain or 0)[:WORST], sep="\n")


def print_wrong_devices(figures: Sequence[Figure]) -> None:
    by_key = {(figure.section, figure.work, figure.variant): figure for figure in figures}
    for figure in figures:
        size = figure.variant.split()[0]
        auto = by_key.get((figure.section, figure.work, f"{size} auto"), figure)
        if auto.value > CLEARLY * figure.value:
            print(f"auto takes {auto.shown()} for {figure}")


def summary(bench: Bench) -> None:
    """Prints the worst ratios, where auto picks the slower device, and what is not covered."""
    figures = [figure for figure in bench.figures if figure.variant.startswith(SIZES)]
    print_worst(figures)
    print_wrong_devices(figures)
    compared = {figure.work for figure in figures if not figure.stopped}
    for work in sorted({figure.work for figure in figures} - compared):
        print(f"The alternative was always stopped, so only the devices were compared: {work}")
    if set(AREAS) <= {figure.section.split(".")[-1] for figure in figures}:
        called = set(re.findall(r"\w+|[@<#>]+", " ".join(survey.statements)))
        missing = [name for (name,) in bench.db.rows(OFFERED) if name not in called]
        print(f"Without a case: {', '.join(missing) or 'nothing'}")


AREAS = [module.name for module in pkgutil.iter_modules(corner_cases.__path__)]
SECTIONS = named(tables) | {name: functools.partial(area, name) for name in AREAS}

if __name__ == "__main__":
    main(__doc__, SECTIONS, finish=summary)
