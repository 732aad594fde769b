PYTHON ?= python3
PIP = -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# An editable install has no bytecode, unlike a wheel, and Python may be told not to write any.
COMPILE = -m compileall -q cli ledger loopledger projections reducers
SOURCES = pyproject.toml constraints.txt

.PHONY: demo test test-wheel lint bench clean

demo: .venv-demo/installed
	@PATH="$(CURDIR)/.venv-demo/bin:$$PATH" sh scripts/demo.sh build/demo

test: .venv/installed
	.venv/bin/python -m pytest --numprocesses auto $(ARGS)

# The manual's commands, from a built wheel, on the newest Python installed.
test-wheel:
	"$$($(PYTHON) scripts/newest_python.py)" -m venv --clear .venv-wheel
	.venv-wheel/bin/python $(PIP) . pytest hypothesis ruff
	.venv-wheel/bin/python -m pytest tests/test_manual.py tests/test_command_line.py tests/formats

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv .venv-* build dist

.venv/installed: $(SOURCES)
	$(PYTHON) -m venv .venv
	.venv/bin/python $(PIP) --editable '.[test,lint]'
	.venv/bin/python $(COMPILE)
	@touch $@

.venv-demo/installed: $(SOURCES)
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python $(PIP) --editable . ruff
	.venv-demo/bin/python $(COMPILE)
	@touch $@

.venv-bench/installed: $(SOURCES)
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python $(PIP) --editable '.[bench]'
	.venv-bench/bin/python $(COMPILE)
	@touch $@
