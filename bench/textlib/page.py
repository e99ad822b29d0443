"""How the parts of a search page are timed on the shop: quiet, beside Tantivy, and changed."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from lib import Bench

from . import shop, tantivy_shop

MATCHES = "body @@@ '{0}'"
ANY, ALL = " or ", " "
Search = Callable[[Any, Any], object]

# How many of the shop's queries time a target, and one of its neighbours.
QUERIES = 48
FEW_QUERIES = 16

# PostgreSQL's own plans are slow, so they check the query with the fewest matches above this.
CHECKED_MATCHES = 300


@dataclass(frozen=True)
class Part:
    """A statement for each query, the same for Tantivy if it can, and the target on a GPU."""

    name: str
    form: str
    target: float | None = None
    peer: Search | None = None
    peer_form: str = "{0}"
    joint: str = ANY

    def statements(self, bench: Bench) -> list[str]:
        return shop.statements(bench, self.form, self.joint)[
            : QUERIES if self.target else FEW_QUERIES
        ]


@functools.cache
def quiet_figure(bench: Bench, part: Part, device: str) -> float:
    shop.quiet(bench)
    return shop.one_client(bench, part.statements(bench), device)


def record_quiet(bench: Bench, parts: Sequence[Part], cpu_gain: float | None = 2) -> None:
    for part in parts:
        figures = {device: quiet_figure(bench, part, device) for device in shop.devices(bench)}
        peer = part.peer and tantivy_shop.figure(bench, part.peer, part.peer_form, QUERIES)
        for device, seconds in figures.items():
            times, bound = (cpu_gain, None) if device == "cpu" else (None, part.target)
            bench.record(part.name, seconds, "s", peer, variant=device, times=times, bound=bound)


def record_changed(bench: Bench, parts: Sequence[Part]) -> None:
    before = {(p, d): quiet_figure(bench, p, d) for p in parts for d in shop.devices(bench)}
    shop.changed(bench)
    for (part, device), seconds in before.items():
        shop.record_changed(bench, part.name, part.statements(bench), device, seconds)


@functools.cache
def checked_words(bench: Bench, joint: str) -> str:
    searches = shop.statements(bench, "{0}", joint)
    count = f"SELECT count(*) FROM {shop.TABLE} WHERE {MATCHES}"
    sizes = {words: int(bench.db.value(count.format(words))) for words in searches}
    return min(searches, key=lambda words: (sizes[words] < CHECKED_MATCHES, sizes[words]))


def check(bench: Bench, name: str, statement: str, setting: str, ordered: bool = True) -> None:
    """Compares each device's rows with those of the plan that is left when a setting is off."""

    def rows(settings: dict[str, str]) -> object:
        with bench.db.configured(settings):
            found = bench.db.rows(statement)
        return found if ordered else sorted(found, key=str)

    expected = rows({setting: "off"})
    for device in shop.devices(bench):
        bench.check(name, rows({"gpu_index.device": device}), expected)
