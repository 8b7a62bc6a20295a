# Needs only Python 3.11 or newer. uv comes into .uv, and builds .venv from the lock file.
PYTHON ?= python3
UV := .uv/bin/uv
SYNC := $(UV) sync --quiet --frozen --inexact --compile-bytecode --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')"

.PHONY: run test lint dev up

run: $(UV)
	$(SYNC) --no-dev
	.venv/bin/lunecut serve --demo $(ARGS)

test: dev
	.venv/bin/pytest -n 2 --dist loadscope $(ARGS)

lint: dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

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
