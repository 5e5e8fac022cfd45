"""The models being served, kept in step with their files."""

import math
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from hdenet.errors import HdenetError, ModelFileError, NotFoundError, listing, quote
from hdenet.model import file
from hdenet.model.compatibility import breaking_change
from hdenet.serving import metrics
from hdenet.serving.history import History
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.logs import fields, log
from hdenet.serving.settings import Settings

_ABSENT_POLLS = 5  # a file that is removed and copied anew should not be unloaded in between
_LAST_WAIT = 30  # seconds between attempts at a file that keeps failing


class BreakingChangeError(HdenetError):
    pass


@dataclass
class _Look:
    """A file as it was last seen, and when to try it (again)."""

    signature: tuple[int, ...]
    due: float
    wait: float
    reason: str | None = None


def model_files(source: Path) -> dict[str, Path]:
    """By name. Hidden files are skipped: they are editors' and copiers' work in progress."""
    if not source.is_dir():
        return {source.stem: source}
    return {path.stem: path for path in sorted(source.glob("*.onnx")) if path.name[0] != "."}


def with_default_model(settings: Settings) -> Settings:
    """Check at start that there is something to serve, and say which model `/predict` means."""
    if not settings.model.is_dir():
        file.read(settings.model)
    files = model_files(settings.model)
    if not files:
        raise ModelFileError(f"{settings.model} holds no .onnx file; make one with `hdenet train`")
    default, shadow = settings.default_model, settings.shadow
    for role, name in (("default model", default), ("shadow", shadow)):
        if name is not None and name not in files:
            raise HdenetError(f"the {role} {quote(name)} is not among {listing(files)}")
    others = [name for name in files if name != shadow]
    default = default or (others[0] if len(others) == 1 else None)
    if shadow is not None and default in (None, shadow):
        raise HdenetError(
            "a shadow needs another model to follow: serve a folder, and name that one with "
            "--default-model"
        )
    return settings.model_copy(update={"default_model": default})


class Registry:
    def __init__(self, settings: Settings, history: History) -> None:
        self.models: dict[str, LoadedModel] = {}
        self.failures: dict[str, HdenetError] = {}
        self._settings, self._history = settings, history
        self._is_folder = settings.model.is_dir()
        self._looks: dict[str, _Look] = {}
        self._last_present: dict[str, float] = {}
        self._lock = threading.Lock()
        for name, data in history.files().items():
            self.models[name] = LoadedModel(name, data, settings, history)
            self._last_present[name] = time.monotonic()
        self.refresh()

    def check_loaded(self) -> None:
        """At start, a failure of the default model, or of every model, is the service's own."""
        default = self._settings.default_model or ""
        if default in self.failures or not self.models:
            raise self.failures.get(default) or next(iter(self.failures.values()))

    def find(self, name: str | None = None, version: str | None = None) -> LoadedModel:
        """The named model or the default. Version `1`, which clients send unasked, is any."""
        name = self._settings.default_model if name is None else name
        if model := self.models.get(name or ""):
            if version not in (None, "1", model.version):
                raise NotFoundError(f"no version {quote(version)}; serving {model.version}")
            return model
        served = f"serving {listing(self.models) or 'none'}"
        if name is None:
            raise NotFoundError(
                f"no default model: use /models/NAME/predict or --default-model ({served})"
            )
        raise NotFoundError(f"no model {quote(name)} ({served})")

    def refresh(self, *, everything: bool = False) -> None:
        """Load what is new or changed, or read `everything` again; unload what has gone."""
        with self._lock:
            if everything:
                self._looks.clear()
            self._refresh(time.monotonic())

    def _refresh(self, now: float) -> None:
        source = self._settings.model
        for name, path in model_files(source).items() if source.is_dir() == self._is_folder else ():
            try:
                stat = path.stat()  # follows links, so a swapped link is a change
            except OSError:
                continue
            self._last_present[name] = now
            signature = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            look = self._looks.get(name)
            if look is None or look.signature != signature:
                look = self._looks[name] = _Look(signature, now, self._settings.poll_interval)
            if look.due <= now:
                self._load(name, path, look)
        for name, last in list(self._last_present.items()):
            is_gone = now - last > _ABSENT_POLLS * max(1, self._settings.poll_interval)
            if is_gone and name != self._settings.default_model:
                self._unload(name)

    def _load(self, name: str, path: Path, look: _Look) -> None:
        current = self.models.get(name)
        outcomes = {kind: metrics.RELOADS.labels(name, kind) for kind in ("loaded", "failed")}
        look.due = math.inf
        try:
            data = file.read(path)
            if current is None or current.version != file.version(data):
                model = LoadedModel(name, data, self._settings, self._history)
                if current:
                    self._check_compatible(current, model)
                self._accept(model, data)
                outcomes["loaded"].inc(current is not None)
        except Exception as error:  # whatever is wrong with one file, the others go on
            failure = (
                error if isinstance(error, HdenetError) else ModelFileError(f"{path}: {error}")
            )
            self.failures = {**self.failures, name: failure}
            if not isinstance(error, BreakingChangeError):  # a disk or the memory may recover
                look.due, look.wait = time.monotonic() + look.wait, min(2 * look.wait, _LAST_WAIT)
            if look.reason != str(failure):
                look.reason, kept = str(failure), current and current.version
                outcomes["failed"].inc()
                details = fields(model=name, reason=look.reason, serving=kept)
                log.error("model not loaded", extra=details)
        else:
            self.failures = {key: value for key, value in self.failures.items() if key != name}

    def _check_compatible(self, old: LoadedModel, new: LoadedModel) -> None:
        """A version that was served before can always come back."""
        if self._settings.allow_breaking_reload or self._history.has_served(new.name, new.version):
            return
        by_position = self._history.is_called_by_position(new.name)
        if change := breaking_change(old.schema, new.schema, by_position=by_position):
            raise BreakingChangeError(
                f"the new file would break today's callers: {change}; give it another name, "
                "or serve with --allow-breaking-reload"
            )

    def _accept(self, model: LoadedModel, data: bytes) -> None:
        self._history.add(model.name, model.version, data)
        # The dict is replaced, never changed, because the event loop reads it meanwhile.
        self.models = {**self.models, model.name: model}
        provider = model.compiled.session.provider
        details = fields(model=model.name, version=model.version, provider=provider)
        log.info("model loaded", extra=details)

    def _unload(self, name: str) -> None:
        del self._last_present[name]
        self._looks.pop(name, None)
        self.models = {key: value for key, value in self.models.items() if key != name}
        self.failures = {key: value for key, value in self.failures.items() if key != name}
        self._history.unload(name)
        log.info("model unloaded", extra=fields(model=name))
