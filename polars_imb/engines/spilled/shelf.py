"""Values that wait in a temporary file."""

import os
import pickle
import tempfile
import threading
import weakref


class Shelf[Item]:
    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, item: Item) -> int:
        """The ticket that gets it back."""
        with self._lock:
            ticket = self._file.seek(0, os.SEEK_END)
            pickle.dump(item, self._file)
        return ticket

    def get(self, ticket: int) -> Item:
        with self._lock:
            self._file.seek(ticket)
            item: Item = pickle.load(self._file)
        return item
