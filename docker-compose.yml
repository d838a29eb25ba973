# Before the first start:  echo "GATLAB_STACK_PASSWORD=$(openssl rand -hex 24)" > .env
# Any other GATLAB_* setting in .env reaches every gatlab container. See docs/deployment.md.
name: gatlab

x-gatlab: &gatlab
  build: {context: ., target: cpu}
  init: true
  restart: unless-stopped
  env_file:
    - {path: .env, required: false}
  environment:
    GATLAB_DATABASE_URL: postgresql://gatlab:${GATLAB_STACK_PASSWORD}@postgres:5432/gatlab
    GATLAB_BROKER_URL: redis://:${GATLAB_STACK_PASSWORD}@redis:6379/0
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *gatlab
  volumes:
    - worker-cache:/var/lib/gatlab
  healthcheck:
    test: [CMD, gatlab, worker, --check]
    interval: 60s
    timeout: 20s
    start_period: 60s

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: gatlab
      POSTGRES_DB: gatlab
      POSTGRES_PASSWORD: ${GATLAB_STACK_PASSWORD:?put a password of letters and digits in .env, as the top of docker-compose.yml shows}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, gatlab]
      interval: 5s

  redis:
    image: redis:7
    restart: unless-stopped
    # It carries only wake-ups, so nothing is saved.
    command: [redis-server, --save, "", --requirepass, "${GATLAB_STACK_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${GATLAB_STACK_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s

  migrate:
    <<: *gatlab
    command: [gatlab, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *gatlab
    command: [gatlab, serve, --host, 0.0.0.0, --port, "8000"]
    ports:
      - ${GATLAB_PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *worker
    command: [gatlab, worker]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build: {context: ., target: gpu}
    command: [gatlab, worker, --device, "cuda:0"]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

volumes:
  database:
  worker-cache:
