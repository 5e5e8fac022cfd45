import pytest
import torch
from hypothesis import HealthCheck, settings

from tests import tables
from tests.running import Server, trained

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
torch.set_num_threads(1)  # the tests run side by side


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A folder with `customers`, `planted` and the regression `amounts`."""
    folder = tmp_path_factory.mktemp("models")
    trained(tables.customers(), folder, "churn", *tables.CUSTOMER_OPTIONS, name="customers")
    trained(tables.planted(), folder, "y", "--ignore", "amount", name="planted", preset="default")
    trained(tables.planted(), folder, "amount", "--ignore", "y", name="amounts", preset="default")
    return folder


@pytest.fixture(scope="session")
def server(models):
    with Server(models, "--default-model", "customers") as running:
        yield running


@pytest.fixture(scope="session")
def strict_server(models):
    with Server(models / "customers.onnx", "--strict") as running:
        yield running
