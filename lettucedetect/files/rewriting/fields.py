"""The columns and dotted paths that a job is limited to."""

from collections.abc import Iterable

from lettucedetect.files.columns import key_of
from lettucedetect.files.json_scan import Trail
from lettucedetect.files.leaves import Leaf


class Fields:
    """Selects what lies in the named fields, and notes which were seen. With no names, it selects all.

    Attributes:
        unmatched: The names that nothing has matched yet, as they were given, by their plain spelling.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.unmatched = {key_of(name): name for name in names}
        self._paths = list(self.unmatched)

    def __bool__(self) -> bool:
        return bool(self._paths)

    def select(self, trail: Trail) -> bool:
        """Whether the value there is named, or lies inside one that is. A list's items have its path."""
        if not self._paths:
            return True
        here = _path_of(trail)
        matches = [path for path in self._paths if f"{here}.".startswith(f"{path}.")]
        for path in matches:
            self.unmatched.pop(path, None)
        return bool(matches)

    def reach(self, trail: Trail) -> bool:
        """Whether anything that is selected can lie there or below."""
        return self.select(trail) or any(path.startswith(f"{_path_of(trail)}.") for path in self._paths)

    def selected(self, leaves: list[Leaf]) -> list[Leaf]:
        """Those of the leaves that lie in the fields."""
        if not self._paths:
            return leaves
        for leaf in leaves:
            if leaf.kind == "key":  # A field is there even if its value is null.
                self.select((*leaf.trail, leaf.text))
        return [leaf for leaf in leaves if self.select(leaf.trail) or self._may_hold_a_field(leaf)]

    def _may_hold_a_field(self, leaf: Leaf) -> bool:
        """No path can be followed into an object that is torn, or is written as Python prints it."""
        return leaf.kind == "text" and ("{" in leaf.text or '":' in leaf.text) and self.reach(leaf.trail)

    def missing_from(self, header: Iterable[str]) -> list[str]:
        """The unmatched names that neither are one of these columns nor could lie inside one."""
        columns = tuple(f"{key_of(column)}." for column in header)
        return [name for path, name in self.unmatched.items() if not f"{path}.".startswith(columns)]


def _path_of(trail: Trail) -> str:
    return ".".join(map(key_of, trail))
