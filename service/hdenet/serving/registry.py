"""The models being served, kept in step with their files."""

import time
from pathlib import Path

from hdenet.atomic import replacing
from hdenet.errors import HdenetError, ModelFileError, NotFoundError, listing, quote
from hdenet.model import file, names
from hdenet.model.schema import Schema
from hdenet.serving import metrics
from hdenet.serving.loaded_model import LoadedModel
from hdenet.serving.logs import fields, log
from hdenet.serving.settings import Settings

_ABSENT_POLLS = 5  # a file that is removed and copied anew should not be unloaded in between


class BreakingChangeError(HdenetError):
    pass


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
    default = settings.default_model
    if default is not None and default not in files:
        raise HdenetError(f"the default model {quote(default)} is not among {listing(files)}")
    default = default or (next(iter(files)) if len(files) == 1 else None)
    return settings.model_copy(update={"default_model": default})


class Registry:
    def __init__(self, settings: Settings, shared: Path | None = None) -> None:
        """`shared` is the workers' folder. It keeps the accepted files for one that restarts."""
        self.models: dict[str, LoadedModel] = {}
        self.failures: dict[str, HdenetError] = {}
        self._settings, self._shared = settings, shared
        self._is_folder = settings.model.is_dir()
        self._seen: dict[str, tuple[int, ...]] = {}
        self._last_present: dict[str, float] = {}
        for name, path in model_files(shared).items() if shared else ():
            self.models[name] = LoadedModel(name, file.read(path), settings)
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

    def refresh(self) -> None:
        """Load what is new or changed, and unload what has gone."""
        now = time.monotonic()
        source = self._settings.model
        for name, path in model_files(source).items() if source.is_dir() == self._is_folder else ():
            try:
                stat = path.stat()  # follows links, so a swapped link is a change
            except OSError:
                continue
            self._last_present[name] = now
            signature = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            if self._seen.get(name) != signature:
                self._seen[name] = signature
                self._load(name, path)
        for name, last in list(self._last_present.items()):
            is_gone = now - last > _ABSENT_POLLS * max(1, self._settings.poll_interval)
            if is_gone and name != self._settings.default_model:
                self._unload(name)

    def _load(self, name: str, path: Path) -> None:
        current = self.models.get(name)
        outcomes = {kind: metrics.RELOADS.labels(name, kind) for kind in ("loaded", "failed")}
        try:
            data = file.read(path)
            if current is None or current.version != file.version(data):
                model = LoadedModel(name, data, self._settings)
                if current and not self._settings.allow_breaking_reload:
                    _check_compatible(current.schema, model.schema)
                self._accept(model, data)
                outcomes["loaded"].inc(current is not None)
        except Exception as error:  # whatever is wrong with one file, the others go on
            failure = (
                error if isinstance(error, HdenetError) else ModelFileError(f"{path}: {error}")
            )
            self.failures = {**self.failures, name: failure}
            outcomes["failed"].inc()
            kept = current and current.version
            log.error(
                "model not loaded", extra=fields(model=name, reason=str(failure), serving=kept)
            )
        else:
            self.failures = {key: value for key, value in self.failures.items() if key != name}

    def _accept(self, model: LoadedModel, data: bytes) -> None:
        if self._shared:
            with replacing(self._shared / f"{model.name}.onnx") as copy:
                copy.write(data)
        # The dict is replaced, never changed, because the event loop reads it meanwhile.
        self.models = {**self.models, model.name: model}
        provider = model.compiled.session.provider
        details = fields(model=model.name, version=model.version, provider=provider)
        log.info("model loaded", extra=details)

    def _unload(self, name: str) -> None:
        del self._last_present[name]
        self._seen.pop(name, None)
        self.models = {key: value for key, value in self.models.items() if key != name}
        self.failures = {key: value for key, value in self.failures.items() if key != name}
        if self._shared:
            (self._shared / f"{name}.onnx").unlink(missing_ok=True)
        log.info("model unloaded", extra=fields(model=name))


def _check_compatible(old: Schema, new: Schema) -> None:
    positions = names.locate([c.name for c in new.columns], [c.name for c in old.columns])
    pairs = list(zip(new.columns, positions, strict=True))
    added = [column.name for column, i in pairs if i is None]
    retyped = [c.name for c, i in pairs if i is not None and c.kind != old.columns[i].kind]
    # Compared as text, since True == 1. The order counts: tensors of probabilities depend on it.
    if repr(old.target.classes) != repr(new.target.classes):
        change = f"its classes are {listing(new.target.classes) or 'none'}"
    elif added:
        change = f"it requires the new columns {listing(added)}"
    elif retyped:
        change = f"it changes the type of {listing(retyped)}"
    else:
        return
    raise BreakingChangeError(
        f"the new file would break today's callers: {change}; give it another name, "
        "or serve with --allow-breaking-reload"
    )
