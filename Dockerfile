FROM python:3.13-slim-trixie AS build
RUN python -m venv /opt/tieout
COPY . /source
RUN /opt/tieout/bin/pip install --no-cache-dir '/source[delta,iceberg]'

FROM python:3.13-slim-trixie
# pg_dump and pg_restore, for backups. They must be no older than the server in docker-compose.yml.
RUN apt-get update && apt-get install --yes --no-install-recommends postgresql-client-17 && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/tieout /opt/tieout
RUN useradd --uid 10001 --create-home tieout && install -d -o tieout -g tieout -m 700 /data /checkpoints
ENV PATH=/opt/tieout/bin:$PATH TIEOUT_HOME=/data
USER 10001
VOLUME /data
EXPOSE 8000
CMD ["tieout", "serve", "--host", "0.0.0.0"]
