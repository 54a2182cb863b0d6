# docs/operations.md says how to start it. Other settings go in tieout.env, beside this file.
name: tieout

x-tieout: &tieout
  build: .
  environment:
    DATABASE_URL: postgresql://tieout:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres:5432/tieout
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it to letters and digits}@redis:6379/0
    TIEOUT_HOME: /data
    TIEOUT_CHECKPOINTS: ${TIEOUT_CHECKPOINTS:-/checkpoints}
    TIEOUT_PULSE_FILE: /tmp/pulse
    TIEOUT_LOG_FORMAT: ${TIEOUT_LOG_FORMAT:-json}
    TIEOUT_LOG_LEVEL: ${TIEOUT_LOG_LEVEL:-info}
  env_file:
    - {path: tieout.env, required: false}
  volumes: [data:/data, checkpoints:/checkpoints]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD-SHELL, 'test -n "$$(find "$$TIEOUT_PULSE_FILE" -mmin -1)"']
    start_period: 60s

services:
  migrate:
    <<: *tieout
    command: [tieout, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck: {disable: true}

  web:
    <<: *tieout
    command: [tieout, web, --host, 0.0.0.0, --port, "8000"]
    ports: ["${TIEOUT_LISTEN:-127.0.0.1:8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/healthz')"]
      start_period: 60s

  ingest:
    <<: *tieout
    command: [tieout, worker, ingest]

  sealer:
    <<: *tieout
    command: [tieout, worker, seal]

  replay:
    <<: *tieout
    command: [tieout, worker, replay]

  scheduler:
    <<: *tieout
    command: [tieout, scheduler]

  postgres:
    image: postgres:17
    command: [postgres, -c, shared_buffers=1GB, -c, max_wal_size=4GB, -c, random_page_cost=1.1, -c, max_connections=200]
    environment:
      POSTGRES_USER: tieout
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes: [database:/var/lib/postgresql/data]
    shm_size: 256mb
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=tieout]
      interval: 5s
      start_period: 60s

  # It holds nothing that has to be kept.
  redis:
    image: redis:8
    user: redis
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it to letters and digits}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it to letters and digits}
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, redis-cli -p 6379 ping | grep -q PONG]
      interval: 5s

volumes:
  checkpoints:
  data:
  database:
