# Temporal on PostgreSQL, its web UI and a Rackhand worker. See docs/deployment.md.
name: rackhand

x-database-password: &database-password ${POSTGRES_PASSWORD:-temporal}

x-temporal-job: &temporal-job
  image: temporalio/admin-tools:1.31.4
  entrypoint: /bin/sh
  volumes:
    - ./deploy/temporal:/deploy:ro

x-rackhand: &rackhand
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']

services:
  postgres:
    image: postgres:16.10
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *database-password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that initialises a new volume answers on the socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, temporal]
      interval: 5s
      retries: 30

  temporal-schema:
    <<: *temporal-job
    command: /deploy/schema.sh
    environment:
      SQL_PASSWORD: *database-password
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.4
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *database-password
      # Fixed for good at the first start. See docs/deployment.md before choosing another.
      NUM_HISTORY_SHARDS: ${HISTORY_SHARDS:-4}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /deploy/dynamic-config.yaml
    volumes:
      - ./deploy/temporal:/deploy:ro
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, localhost, '7233']
      interval: 5s
      retries: 30
    depends_on:
      temporal-schema: { condition: service_completed_successfully }

  temporal-namespace:
    <<: *temporal-job
    command: /deploy/namespace.sh
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      RETENTION: 720h # 30 days
    depends_on:
      temporal: { condition: service_healthy }

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:8233:8080
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:8080/healthz']
      interval: 10s
    depends_on:
      temporal: { condition: service_healthy }

  setup:
    <<: *rackhand
    command: setup
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    healthcheck:
      disable: true
    depends_on:
      temporal-namespace: { condition: service_completed_successfully }

  worker:
    <<: *rackhand
    restart: unless-stopped
    stop_grace_period: 35s
    env_file:
      - { path: deploy/worker.env, required: false }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      RACKHAND_SECRETS_DIR: /etc/rackhand/secrets
    volumes:
      - ./deploy/config:/etc/rackhand:ro
    depends_on:
      setup: { condition: service_completed_successfully }

  sandbox:
    <<: *rackhand
    profiles: [sandbox]
    command: sandbox --host sandbox --dir /var/lib/rackhand
    volumes:
      - sandbox:/var/lib/rackhand

  # It has a task queue of its own, "sandbox", and none of the real worker's credentials.
  sandbox-worker:
    <<: *rackhand
    profiles: [sandbox]
    stop_grace_period: 35s
    entrypoint: node --env-file=/var/lib/rackhand/worker.env /opt/rackhand/dist/worker.js
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    volumes:
      - sandbox:/var/lib/rackhand:ro
    depends_on:
      sandbox: { condition: service_healthy }
      setup: { condition: service_completed_successfully }

volumes:
  postgres:
  sandbox:
