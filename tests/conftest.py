import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """Keeps every test away from the user's own data."""
    monkeypatch.setenv("TCVA_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"
