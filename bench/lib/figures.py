"""A measured figure, as it is printed and as it is kept in a file of JSON lines."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple


class Peer(NamedTuple):
    """What a figure is compared with. The time of one that was stopped is a lower bound."""

    name: str
    value: float
    stopped: bool = False


def less_is_better(unit: str) -> bool:
    return unit in ("s", "B")


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


def shown(value: float, unit: str) -> str:
    if unit == "s" and value < 0.9995:
        return f"{value * 1e6:.3g} µs" if value < 999.5e-6 else f"{value * 1e3:.3g} ms"
    if unit == "B":
        return f"{rounded(value / 2**20)} MB"
    if unit == "x":
        return f"{value:.2g}×" if value < 1 else f"{rounded(value)}×"
    return rounded(value) + (unit if unit[:1] in ("", "/", "%") else f" {unit}")


@dataclass(frozen=True)
class Figure:
    """Figures of one work that differ in variant make one row of a table."""

    section: str
    work: str
    variant: str
    value: float
    unit: str
    peer: str = ""
    peer_value: float | None = None
    stopped: bool = False
    missed: bool = False

    @property
    def key(self) -> tuple[str, str, str, str]:
        return self.section, self.work, self.variant, self.peer

    @property
    def gain(self) -> float | None:
        """How many times better than the peer's the figure is."""
        if self.peer_value is None:
            return None
        ratio = self.peer_value / self.value
        return ratio if less_is_better(self.unit) else 1 / ratio

    def shown(self) -> str:
        return shown(self.value, self.unit)

    def shown_peer(self) -> str:
        return self._bounded(self.peer_value, self.unit)

    def shown_gain(self) -> str:
        return self._bounded(self.gain, "x")

    def _bounded(self, value: float | None, unit: str) -> str:
        return "" if value is None else ("> " if self.stopped else "") + shown(value, unit)

    def __str__(self) -> str:
        line = f"{', '.join(filter(None, (self.work, self.variant))):<64}{self.shown():>16}"
        return (
            f"{line}  {self.peer} {self.shown_peer()}, {self.shown_gain()}" if self.peer else line
        )

    def append_to(self, path: Path) -> None:
        with open(path, "a", encoding="utf-8") as out:
            print(json.dumps(asdict(self)), file=out)


def read_figures(path: Path) -> list[Figure]:
    """Of figures for the same thing, the last counts."""
    lines = path.read_text(encoding="utf-8").splitlines()
    figures = (Figure(**json.loads(line)) for line in lines)
    return list({figure.key: figure for figure in figures}.values())
