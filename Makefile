BIN := .venv/bin
# Or each of the tests' processes would compile what it imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: dashboard setup test test-fast test-long lint lock

dashboard: setup
	$(BIN)/jaxwatch dashboard

setup: .venv/.ready

.venv/.ready: pyproject.toml requirements-dev.txt tools/setup.sh
	@sh tools/setup.sh
	@touch $@

test: setup
	$(BIN)/pytest -n 2 --dist loadscope --no-loadscope-reorder -m "not long"

test-long: setup
	$(BIN)/pytest -n 2 --dist loadscope -m long

test-fast: setup
	$(BIN)/pytest -n 2 -m "not slow and not long" --ignore tests/scan_impls_tests

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/zizmor --offline --quiet .github
	sh tools/actionlint.sh

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.12 --no-header --no-annotate \
		--group dev pyproject.toml -o requirements-dev.txt
