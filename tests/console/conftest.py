from tests.service.conftest import llm, serve

__all__ = ["llm", "serve"]
