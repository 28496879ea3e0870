"""The columns that a call needs. Engines see them under plain aliases, so no user's name reaches a query."""

from dataclasses import dataclass
from typing import Literal

type Kind = Literal["number", "label", "class", "key"]


@dataclass(frozen=True)
class Need:
    name: str
    kind: Kind
    alias: str
    optional: bool = False  # left out if the source lacks it


class Needs:
    def __init__(self) -> None:
        self.all: list[Need] = []

    def alias(self, name: str, kind: Kind) -> str:
        for need in self.all:
            if (need.name, need.kind) == (name, kind):
                return need.alias
        self.all.append(Need(name, kind, f"c{len(self.all)}"))
        return self.all[-1].alias
