"""What training tells its user, whether at the command line or in Python."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    text: str
    is_warning: bool = False
    """The estimators pass on warnings alone."""
    option: str = ""
    """The cure, as `hdenet train` takes it. It completes the sentence."""
    parameter: str = ""
    """The same for the estimators."""

    @property
    def for_command(self) -> str:
        return f"{'Warning: ' * self.is_warning}{self.text} {self.option}".rstrip()

    @property
    def for_python(self) -> str:
        return f"{self.text} {self.parameter}".rstrip()
