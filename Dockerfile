# Any glibc image whose python3 is 3.11 or newer and has venv.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim-bookworm


FROM ${BASE_IMAGE} AS dependencies
ARG UV_VERSION=0.14.0
ENV PATH=/opt/uv/bin:$PATH \
    UV_COMPILE_BYTECODE=1 \
    UV_NO_CACHE=1 \
    UV_PROJECT_ENVIRONMENT=/opt/venv \
    UV_PYTHON_DOWNLOADS=never
RUN python3 -m venv /opt/uv && pip install --quiet --no-cache-dir "uv==${UV_VERSION}"
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN python3 -m venv --without-pip /opt/venv && uv sync --frozen --no-dev --no-install-project


# Installed apart, so that a change to the source leaves the large layer of dependencies alone.
FROM dependencies AS project
COPY README.md hatch_build.py ./
COPY migrations migrations
COPY service service
RUN uv pip install --python /opt/venv/bin/python --no-deps --prefix /opt/project .
COPY deploy/image /opt/project/bin
RUN chmod -R a+rX /opt/project


FROM ${BASE_IMAGE}
# Python's official images ship the standard library without bytecode, and a read-only root could never keep any.
RUN python3 -m compileall -q -x '/(tests?|site-packages)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && groupadd --gid 10001 lunecut \
    && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /data --shell /usr/sbin/nologin lunecut \
    && install -d -o lunecut -g lunecut /data
COPY --from=dependencies /opt/venv /opt/venv
COPY --from=project /opt/project /opt/venv
ENV PATH=/opt/venv/bin:$PATH \
    NUMBA_CACHE_DIR=/tmp/numba-cache \
    PYTHONUNBUFFERED=1
RUN NUMBA_CACHE_DIR=/opt/numba-cache python -c 'from lunecut.app.jobs.warmup import compile_all; compile_all()'

USER 10001:10001
# Without LUNECUT_DATABASE_URL, the SQLite file goes here.
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s CMD ["python", "/opt/venv/bin/health.py", "api"]
ENTRYPOINT ["sh", "/opt/venv/bin/entrypoint.sh"]
CMD ["lunecut", "serve", "--host", "0.0.0.0"]
