# Needs only Python and make. uv comes from PATH, or is installed into .tools/.
PYTHON ?= python3
UV := $(shell command -v uv || echo .tools/uv/bin/uv)
BIN := .venv/bin
# The locked onnxruntime has no build for a newer Python. uv finds or fetches one that fits.
export UV_PYTHON ?= >=3.11,<3.15

.PHONY: bench bench-memory chaos check-collector check-tracing-tools install demo test check-llama lint docs check-package check-versions

install: | $(UV)
	$(UV) sync --frozen --inexact --quiet

.tools/uv/bin/uv:
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/python -m pip install --quiet uv

demo: install
	$(BIN)/tcva demo

# The tests start hundreds of processes, which would each compile every module where Python may not write bytecode.
# They mostly wait for servers, so three files run at once.
test: install
	$(UV) sync --frozen --inexact --quiet --compile-bytecode
	$(BIN)/python -m compileall -q tcva sidecar
	$(BIN)/python -m tests.support.installers
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

# The LLM judge against a real llama.cpp server. It downloads a 270 MB model.
check-llama: | $(UV)
	$(UV) sync --frozen --inexact --quiet --group llama
	$(BIN)/pytest -m llama -rP tests/judges/test_llama.py

# The full form of the chaos test. TCVA_CHAOS_SEED chooses another order of faults.
chaos: install
	TCVA_CHAOS=full $(BIN)/pytest -s tests/chaos

# The real OpenTelemetry Collector, with the config in deploy/, feeds the sidecar. It is compiled once, with Go.
check-collector: install
	$(BIN)/pytest -s tests/collector/check_collector.py

# Scores reach a real Phoenix, and fit Langfuse's API. Both packages are installed once, outside .venv.
check-tracing-tools: install
	UV=$(abspath $(UV)) $(BIN)/pytest tests/sinks/check_tracing_tools.py

# A wheel and a git URL, each installed and run outside the checkout.
check-package: install
	UV=$(abspath $(UV)) $(BIN)/pytest -m package -rP tests/ship/test_package.py -k "not versions"

# The lowest declared dependency versions on the oldest Python, and the newest on the newest.
check-versions: install
	UV=$(abspath $(UV)) $(BIN)/pytest -m package -rP tests/ship/test_package.py -k versions

# The config and metric references, the schemas and the dashboard, from the code.
docs: install
	$(BIN)/python -m scripts.generate

# Speed and memory beside the peers, which it installs once. ARGS picks rows and sizes: ARGS="judge --scale 0.5".
bench: install
	$(BIN)/python -m benchmarks.speed $(ARGS)

# Memory over a million exchanges, under a backlog and with 100,000 tenants.
bench-memory: install
	$(BIN)/python -m benchmarks.speed million backlog tenants $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy
