# Untested: no container engine has run this yet. docs/deployment.md says what to put in .env.
name: steward

x-steward: &steward
  build: .
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    STEWARD_SECRET_KEY: ${STEWARD_SECRET_KEY:?Put STEWARD_SECRET_KEY in .env}
    DATABASE_URL: postgresql://steward:${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in .env}@postgres/steward
    STEWARD_MART_URL: postgresql://steward:${POSTGRES_PASSWORD}@postgres/marts
    REDIS_URL: redis://redis:6379/0
    STEWARD_LOG_FORMAT: json
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  web:
    <<: *steward
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      timeout: 5s
      start_period: 2m

  worker:
    <<: *steward
    command: [worker]
    healthcheck:
      test: [CMD, steward, alive]
      interval: 1m
      timeout: 30s
      start_period: 2m

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: steward
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    configs:
      - {source: marts, target: /docker-entrypoint-initdb.d/marts.sql}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, steward]
      interval: 5s
      start_period: 1m

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

configs:
  marts:
    content: CREATE DATABASE marts;

volumes:
  postgres:
