# Needs only Python 3.11 or newer. uv comes into .uv, and builds .venv from the lock file.
PYTHON ?= python3
# Given on the command line, and never taken from the environment.
FILE :=
LABEL :=
UV := .uv/bin/uv
# A module is compiled when it is first imported, which most never are. With this set, each process would do it again.
unexport PYTHONDONTWRITEBYTECODE
OLDEST := --quiet --resolution lowest-direct --python-version 3.11 --only-binary :all:
SYNC := $(UV) sync --quiet --frozen --inexact --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')"

.PHONY: run kernels test test-oldest lint dev up

run: $(UV)
	$(SYNC) --no-dev
	.venv/bin/lunecut serve $(if $(FILE),--train "$(FILE)",--demo) $(if $(LABEL),--label "$(LABEL)") $(ARGS)

# Compiled once here, and not by every process that the tests start. The other core compiles the tests' imports.
kernels: dev
	.venv/bin/pytest -p no:schemathesis --collect-only -qq >/dev/null & \
	.venv/bin/python -c 'from lunecut.app.jobs.warmup import compile_all; compile_all()' && wait

# In the groups and the order of tests/scheduling.py.
test: kernels
	OPENBLAS_THREAD_TIMEOUT=20 .venv/bin/pytest -p no:schemathesis -n 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

# Every dependency at its lower bound, on Python 3.11. The tests' tools take the versions that fit those.
test-oldest: $(UV)
	$(UV) venv --quiet --clear --python 3.11 .venv-oldest
	$(UV) pip compile $(OLDEST) --no-deps pyproject.toml -o .venv-oldest/bounds.txt
	$(UV) pip install --quiet --compile-bytecode --python .venv-oldest --overrides .venv-oldest/bounds.txt -e . --group dev
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-oldest/kernels .venv-oldest/bin/pytest -W default $(ARGS)

lint: dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	$(UV) lock --quiet --check
	@# Installing needs no compiler: each locked package has a wheel for these systems and Pythons.
	for platform in x86_64-manylinux_2_36 aarch64-manylinux_2_36 x86_64-pc-windows-msvc; do for python in 3.11 3.14; do \
		$(UV) export --quiet --frozen --no-dev --no-emit-project --no-hashes | \
		$(UV) pip compile --quiet --no-deps --only-binary :all: --python-platform $$platform --python-version $$python - >/dev/null || exit; \
	done; done
	$(UV) pip compile $(OLDEST) pyproject.toml >/dev/null

up:
	sh deploy/secrets.sh
	chmod -R a+rX deploy
	docker compose up --build --wait $(ARGS)
	@echo "Lunecut     http://$$(docker compose port api 8000)  (the key is LUNECUT_API_KEYS in .env)"
	@echo "Grafana     http://$$(docker compose port grafana 3000)  (user admin; the password is in .secrets/grafana_password)"
	@echo "Prometheus  http://$$(docker compose port prometheus 9090)"

dev: $(UV)
	$(SYNC)

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv
