# Needs Docker Compose 2.24 or later.
# Before the first start:  echo "GATLAB_STACK_PASSWORD=$(openssl rand -hex 24)" > .env
# Any other GATLAB_* setting in .env reaches every gatlab container. See docs/deployment.md.
name: gatlab

x-gatlab: &gatlab
  build: {context: ., target: cpu, args: [GATLAB_CPU_TORCH_INDEX]}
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
    - ${GATLAB_LAYERS_FOLDER:-empty}:/layers:ro
  healthcheck:
    test: [CMD, gatlab, worker, --check]
    interval: 60s
    timeout: 20s
    # The first start compiles and checks the kernels.
    start_period: 300s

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
    volumes:
      - ${GATLAB_MIRROR_FOLDER:-empty}:/mirror:ro
    healthcheck:
      # Not /readyz, which fails while the database's disk is full: people then need the API to delete jobs.
      # The empty handler passes over any proxy that the environment names.
      test:
        - CMD
        - python
        - -c
        - from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/healthz')
      interval: 10s
      start_period: 30s

  worker:
    <<: *worker
    command: [gatlab, worker]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build: {context: ., target: gpu, args: [GATLAB_GPU_TORCH_INDEX]}
    # The replicas all see the same cards. Each takes the first whose lock, in their shared volume, is free.
    command:
      - sh
      - -c
      - |
        for number in $$(seq ${GATLAB_GPUS:-1}); do
          exec 9>"gpu-$$number.lock"
          flock --nonblock 9 && break
        done
        exec gatlab worker --device "cuda:$$((number - 1))"
    deploy:
      replicas: ${GATLAB_GPUS:-1}
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: "${GATLAB_GPUS:-1}", capabilities: [gpu]}

volumes:
  database:
  worker-cache:
  # Stands in for a folder that .env does not name.
  empty:
