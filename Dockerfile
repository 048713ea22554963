# docker build -t agent-reach . && docker run -p 127.0.0.1:8750:8750 -v "$PWD/config:/config" agent-reach
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_COMPILE_BYTECODE=1 UV_PROJECT_ENVIRONMENT=/opt/reach UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./
RUN uv sync --frozen --no-dev --extra gateway --extra cluster --no-install-project
COPY src src
RUN uv sync --frozen --no-dev --extra gateway --extra cluster --no-editable

FROM python:3.11-slim
RUN useradd --create-home --uid 1000 reach && install -d -o reach /config /home/reach/.cache
COPY --from=build /opt/reach /opt/reach
ENV PATH=/opt/reach/bin:$PATH
USER reach
# reach.yaml and its manifests. The embedding model is kept in /home/reach/.cache.
WORKDIR /config
EXPOSE 8750
HEALTHCHECK --start-period=30s \
  CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8750, timeout=5); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["reach"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8750"]
