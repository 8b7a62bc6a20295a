# Start it with `make up`, which first writes the secrets to .env and .secrets/.
name: lunecut

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-lunecut: &lunecut
  <<: *confined
  build: .
  init: true
  env_file: .env
  environment:
    LUNECUT_DATABASE_URL: postgresql://lunecut:${STACK_POSTGRES_PASSWORD:?run make up}@postgres/lunecut
  depends_on:
    postgres:
      condition: service_healthy

services:
  api:
    <<: *lunecut
    command: [lunecut, serve, --host, 0.0.0.0, --no-jobs]
    scale: ${STACK_API_REPLICAS:-1}
    # Several replicas need a range, such as 8000-8002.
    ports: ["127.0.0.1:${STACK_API_PORT:-8000}:8000"]
    networks: [database, monitoring]
    # Requests drain for up to 25 seconds.
    stop_grace_period: 30s

  worker:
    <<: *lunecut
    command: [lunecut, worker]
    scale: ${STACK_WORKERS:-1}
    networks: [database]
    healthcheck:
      test: [CMD, python, /opt/venv/bin/health.py, worker]
      interval: 30s
      timeout: 20s
      # On another kind of processor than the image was built on, a worker compiles first.
      start_period: 5m

  postgres:
    <<: *confined
    image: docker.io/library/postgres:17-bookworm
    user: postgres
    environment:
      POSTGRES_USER: lunecut
      POSTGRES_PASSWORD: ${STACK_POSTGRES_PASSWORD:?run make up}
    tmpfs: ["/tmp:mode=1777", "/var/run/postgresql:mode=1777"]
    shm_size: 256mb
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    stop_grace_period: 30s
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lunecut]
      interval: 5s
      start_period: 60s

  prometheus:
    <<: *confined
    image: docker.io/prom/prometheus:v3.5.0
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    secrets: [metrics_key]
    ports: ["127.0.0.1:${STACK_PROMETHEUS_PORT:-9090}:9090"]
    networks: [monitoring]
    depends_on:
      api:
        condition: service_healthy
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 10s
      start_period: 60s

  grafana:
    <<: *confined
    image: docker.io/grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/lunecut.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    volumes:
      - ./deploy/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - grafana:/var/lib/grafana
    secrets: [grafana_password]
    ports: ["127.0.0.1:${STACK_GRAFANA_PORT:-3000}:3000"]
    networks: [monitoring]
    depends_on:
      prometheus:
        condition: service_healthy
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      start_period: 2m

networks:
  database:
    internal: true
  monitoring:

volumes:
  postgres:
  prometheus:
  grafana:

secrets:
  metrics_key:
    file: .secrets/metrics_key
  grafana_password:
    file: .secrets/grafana_password
