"""Settings files that a daemon follows while it runs."""

import time
from collections.abc import Callable
from pathlib import Path

from edge.errors import UserError
from edge.files import file_version
from edge.problems import Problem

RETRY_S = 30.0  # some causes, such as a folder's permissions, are mended without touching a watched file


def old_if_unchanged[Content](old: Content, new: Content) -> Content:
    """Compared as text, since the order of a file's tables counts and `==` passes over it."""
    return old if repr(old) == repr(new) else new


class WatchedFile[Content]:
    """`content` is the newest that could be loaded. `problem` says why that is not what the file holds now."""

    def __init__(self, path: Path, load: Callable[[Path], Content], problem_name: str) -> None:
        self._path, self._load, self._problem_name = path, load, problem_name
        self._seen = self._loaded = file_version(path)
        self._retry_at_s = 0.0
        self.content = load(path)
        self.problem: Problem | None = None

    def reload(self) -> bool:
        """Call this about ten times a second. Returns whether `content` or `problem` has changed."""
        before, self._seen = self._seen, file_version(self._path)
        retry = self.problem is not None and time.monotonic() > self._retry_at_s
        # An editor may empty a file before it fills it, so a change must stand for one look.
        if self._seen != before or (self._seen == self._loaded and not retry):
            return False
        self._loaded, self._retry_at_s = self._seen, time.monotonic() + RETRY_S
        content, problem = self.content, self.problem
        try:
            self.content, self.problem = old_if_unchanged(content, self._load(self._path)), None
        except (UserError, OSError) as error:
            self.problem = Problem.of(self._problem_name, error)
        return self.content is not content or self.problem != problem
