"""Every setting of `hdenet serve`. Each is an option and an `HDENET_` environment variable."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from hdenet.cores import usable_cores
from hdenet.errors import HdenetError
from hdenet.model.file import DEMO
from hdenet.model.providers import Device
from hdenet.tables.chunk import MAX_COLUMNS

MIB = 1 << 20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HDENET_", env_ignore_empty=True, frozen=True)

    model: Path = Field(DEMO, description="a model file, or a folder of them")
    host: str = Field("127.0.0.1", description="address to listen on")
    port: int = Field(8000, ge=0, le=65535, description="port to listen on")
    device: Device = Field("auto", description="auto, cpu or cuda")
    workers: int = Field(1, ge=1, description="server processes")
    default_model: str | None = Field(None, description="the model that /predict uses")
    strict: bool = Field(False, description="refuse the values that would get a warning")
    api_key: SecretStr | None = Field(None, description="the key that callers must send")
    api_key_file: Path | None = Field(None, description="a file of keys, one on each line")
    shadow: str | None = Field(None, description="a model that also scores the default's traffic")
    prediction_log: Path | None = Field(None, description="a folder to write scored rows to")
    prediction_log_bytes: int = Field(10 << 30, ge=1 << 16, description="most bytes in that folder")
    prediction_log_seconds: float = Field(10, gt=0, le=600, description="between its files")

    max_body_bytes: int = Field(64 * MIB, ge=1, description="largest body, also once unzipped")
    max_rows: int = Field(100_000, ge=1, description="most rows in a request")
    max_columns: int = Field(MAX_COLUMNS, ge=1, description="most columns in a request")
    max_cells: int = Field(10_000_000, ge=1, description="most cells in a request")
    max_depth: int = Field(32, ge=5, le=200, description="deepest nesting of JSON")
    max_explain_rows: int = Field(100, ge=0, description="most rows in a request to explain")
    max_queue: int = Field(1024, ge=1, description="most requests in flight, in each worker")
    max_queue_bytes: int = Field(64 * MIB, ge=1, description="most bytes of bodies, and of replies")
    max_explain_queue: int = Field(8, ge=1, description="most requests to explain in flight")
    read_timeout: float = Field(10, gt=0, description="seconds an upload or reply may stall")

    poll_interval: float = Field(1, gt=0, description="seconds between looks at the files")
    allow_breaking_reload: bool = Field(False, description="load files that would break callers")
    drain_delay: int = Field(0, ge=0, description="seconds to go on serving after SIGTERM")
    shutdown_timeout: int = Field(20, ge=1, description="seconds for requests to finish after it")
    access_log: bool = Field(False, description="log successful requests too")

    drift_window: float = Field(3600, gt=0, description="seconds of traffic that count as recent")
    drift_min_rows: int = Field(500, ge=1, description="fewest recent rows to judge drift on")
    drift_max_columns: int = Field(500, ge=0, description="most columns of a model to watch")
    drift_mute: Annotated[list[str], NoDecode] = Field(
        [], description="columns that never alert, separated by commas"
    )

    @field_validator("drift_mute", mode="before")
    @classmethod
    def _split_names(cls, names: object) -> object:
        return names.split(",") if isinstance(names, str) else names

    @classmethod
    def of(cls, **given: Any) -> Self:
        """None leaves a setting to its variable or its default."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            raise HdenetError(
                f"--{name.replace('_', '-')} (or HDENET_{name.upper()}): {first['msg']}"
            ) from None

    @property
    def n_threads(self) -> int:
        """In each worker."""
        return max(1, usable_cores() // self.workers)
