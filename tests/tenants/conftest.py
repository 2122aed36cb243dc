import pytest


@pytest.fixture
def tokens(monkeypatch):
    """The `tenants` section in which acme and birch have their names as tokens. The main token is `main`."""
    for name in ("TCVA_TOKEN", "acme", "birch"):
        monkeypatch.setenv(name, "main" if name == "TCVA_TOKEN" else name)
    return {name: {"token": {"env": name}} for name in ("acme", "birch")}
