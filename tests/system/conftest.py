import shutil

import pytest

from tests.environments import run
from tests.running import ROOT


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """The working tree's files as a fresh repository, elsewhere."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for arguments in (["init"], ["add", "-A"], [*identity, "commit", "-m", "All"]):
        run("git", *arguments, cwd=folder)
    return folder
