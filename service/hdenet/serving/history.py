"""What has been served. With several workers it is kept by their parent, and outlives each."""


class History:
    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}
        self._versions: set[tuple[str, str]] = set()
        self._called_by_position: set[str] = set()

    def files(self) -> dict[str, bytes]:
        """By name, the files now served. A new worker starts with these, not with the folder's."""
        return dict(self._files)

    def has_served(self, name: str, version: str) -> bool:
        return (name, version) in self._versions

    def add(self, name: str, version: str, data: bytes) -> None:
        self._files[name] = data
        self._versions.add((name, version))

    def is_called_by_position(self, name: str) -> bool:
        """Whether some caller has sent rows without names, and so relies on the columns' order."""
        return name in self._called_by_position

    def note_call_by_position(self, name: str) -> None:
        self._called_by_position.add(name)

    def unload(self, name: str) -> None:
        self._files.pop(name, None)
        self._called_by_position.discard(name)
