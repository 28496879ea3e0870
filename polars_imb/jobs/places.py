"""Turns a job's paths into real ones. Values from the environment never show in what a job says."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from polars_imb.engines.databases.stored import is_postgres_address
from polars_imb.engines.sources.files import is_url
from polars_imb.errors import InputError


@dataclass(frozen=True)
class Places:
    folder: Path
    _used: dict[str, str] = field(default_factory=dict)

    def path(self, text: str) -> Path:
        return self.folder / Path(self._expanded(text)).expanduser()

    def source(self, text: str) -> str:
        """As `path`, for what may be a glob or an address."""
        if is_url(expanded := self._expanded(text)) or is_postgres_address(expanded):
            return expanded
        path = self.path(text)
        return str(
            path if path.exists() else Path(glob.escape(str(self.folder))) / Path(expanded).expanduser()
        )

    @contextmanager
    def hiding_secrets(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            text = str(error)
            for name, value in sorted(self._used.items(), key=lambda each: -len(each[1])):
                text = text.replace(value, f"${{{name}}}")
            if text == str(error):
                raise
            raise (InputError if isinstance(error, InputError) else RuntimeError)(text) from None

    def _expanded(self, text: str) -> str:
        def value(name: re.Match[str]) -> str:
            if not os.environ.get(name[1]):
                raise InputError(f"The job needs the environment variable {name[1]}, which is not set.")
            self._used[name[1]] = os.environ[name[1]]
            return os.environ[name[1]]

        return re.sub(r"\$\{(\w+)\}", value, text)
