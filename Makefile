PYTHON ?= python3
PIP = -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
SOURCES = pyproject.toml constraints.txt

.PHONY: demo test lint clean

demo: .venv-demo/installed
	@PATH="$(CURDIR)/.venv-demo/bin:$$PATH" sh scripts/demo.sh build/demo

test: .venv/installed
	.venv/bin/python -m pytest --numprocesses auto $(ARGS)

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

clean:
	rm -rf .venv .venv-* build dist

.venv/installed: $(SOURCES)
	$(PYTHON) -m venv .venv
	.venv/bin/python $(PIP) --editable '.[test,lint]'
	@touch $@

.venv-demo/installed: $(SOURCES)
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python $(PIP) --editable .
	@touch $@
