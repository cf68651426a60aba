FROM python:3.13-slim AS wheel
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY operator operator
COPY runtime runtime
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheel .

FROM python:3.13-slim
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
COPY requirements/runtime.txt /usr/share/headrace/requirements.txt
# The root is read-only in a pod, so whatever is not compiled here is compiled at every start.
RUN pip install --require-hashes --no-deps -r /usr/share/headrace/requirements.txt \
 && python -m compileall -q -x '/(test|site-packages)/' "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
RUN --mount=type=bind,from=wheel,source=/wheel,target=/wheel pip install --no-deps /wheel/*.whl
# Libraries ask for the user's name, and a pod may run under any number.
ENV HOME=/tmp USER=headrace
USER 65532:65532
CMD ["headrace", "--help"]
