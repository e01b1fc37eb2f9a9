# Ariel as a team's HTTP server. docs/guides/team.md says how to run it, and what has been tested.
FROM python:3.11-slim AS build
COPY . /src
RUN python -m venv /opt/ariel \
    && /opt/ariel/bin/pip install --no-cache-dir --constraint /src/constraints.txt '/src[postgres]'

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --create-home ariel \
    && install -d -m 700 -o ariel -g ariel /data \
    && install -D -m 644 /dev/null /etc/ariel/ariel.toml
COPY --from=build /opt/ariel /opt/ariel
ENV PATH=/opt/ariel/bin:$PATH \
    ARIEL_CONFIG=/etc/ariel/ariel.toml \
    ARIEL_DATA_DIR=/data \
    ARIEL_HOST=0.0.0.0 \
    ARIEL_PORT=8000
USER 10001:10001
WORKDIR /home/ariel
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=15s --start-period=30s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['ARIEL_PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["ariel"]
CMD ["serve", "--transport", "http"]
