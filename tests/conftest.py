import importlib.util
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference cases, which is not part of the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the public data in ../shared, which is not shipped")
    return SHARED


@pytest.fixture(scope="session")
def hard_cases(shared):
    spec = importlib.util.spec_from_file_location("hard_cases", shared / "hard_cases.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
