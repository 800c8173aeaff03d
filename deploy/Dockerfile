# From the root of the checkout: docker build -f deploy/Dockerfile -t tocsin .
FROM python:3.11-slim AS build
WORKDIR /checkout
COPY pyproject.toml README.md ./
COPY src src
RUN python -m venv /opt/tocsin && /opt/tocsin/bin/pip install --no-cache-dir ".[cloud,postgres]"

FROM python:3.11-slim
COPY --from=build /opt/tocsin /opt/tocsin
RUN useradd --uid 1000 --create-home tocsin && install -d -o tocsin -m 700 /state /shared
ENV PATH=/opt/tocsin/bin:$PATH TOCSIN_HOST=0.0.0.0 TOCSIN_STATE_DIR=/state
USER tocsin
WORKDIR /project
VOLUME /state
EXPOSE 6789
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 6789); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
CMD ["tocsin", "start"]
