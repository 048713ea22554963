# Two workers on PostgreSQL and Redis. ./config/reach.yaml must have these two lines:
#   state: ${REACH_STATE}
#   redis: ${REACH_REDIS}
# Put POSTGRES_PASSWORD (letters and digits) in .env, then:
#   docker compose up -d
#   docker compose exec reach reach keys create --user u1 --role customer
services:
  reach:
    build: .
    command: [serve, --host, 0.0.0.0, --port, "8750", --workers, "2"]
    environment:
      REACH_STATE: postgresql://reach:${POSTGRES_PASSWORD:?Set it in .env}@postgres/reach
      REACH_REDIS: redis://redis
    env_file:
      # The variables that reach.yaml names, such as backends' tokens.
      - {path: config/.env, required: false}
    ports: ["127.0.0.1:8750:8750"]
    volumes: ["./config:/config:ro", "models:/home/reach/.cache"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    init: true
    restart: unless-stopped
    # Longer than `gateway.drain_ms`.
    stop_grace_period: 40s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: reach
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["state:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, reach], interval: 2s, retries: 30}
    restart: unless-stopped

  redis:
    image: redis:7
    healthcheck: {test: [CMD, redis-cli, ping], interval: 2s, retries: 30}
    restart: unless-stopped

volumes:
  models:
  state:
