# echo "DARTIDE_API_KEYS=$(openssl rand -hex 24)" > .env
# docker compose up --build
# See docs/deployment.md.
name: dartide

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-dartide: &dartide
  <<: *confined
  init: true
  read_only: true
  tmpfs: [/tmp]
  env_file: [{path: .env, required: false}]
  environment: &settings
    DARTIDE_REDIS_URL: redis://redis:6379
  volumes: ["results:/data"]
  networks: [default, queue]
  depends_on:
    redis: {condition: service_healthy}
  stop_grace_period: 60s  # A worker finishes its pass.

services:
  api:
    <<: *dartide
    build: {context: ., dockerfile: deploy/Dockerfile, target: api}
    environment:
      <<: *settings
      DARTIDE_API_KEYS:  # From .env or the shell. The API does not start without one.
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *dartide
    build: {context: ., dockerfile: deploy/Dockerfile, target: worker}

  worker-gpu:
    <<: *dartide
    profiles: [gpu]
    build: {context: ., dockerfile: deploy/Dockerfile, target: worker-gpu}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  redis:
    <<: *confined
    image: redis:7.2
    user: redis
    read_only: true
    # With these, a job that was accepted outlives a crash or a power cut.
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction, --save, ""]
    volumes: ["redis:/data"]
    networks: [queue]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep PONG"]
      interval: 2s
      retries: 60

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.0.2
    environment:
      # Anyone on this machine may look. There is no account, and so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/dartide.json
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/dartide.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/dartide.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/dartide.json:ro
    ports: ["127.0.0.1:3000:3000"]

networks:
  queue: {internal: true}

volumes:
  results:
  redis:
  prometheus:
