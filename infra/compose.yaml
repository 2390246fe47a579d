# Two nodes on one machine, at 127.0.0.1:8081 and 127.0.0.1:8082. docs/running.md says how to start them.
name: tillroll

x-node: &node
  build:
    context: ..
    dockerfile: infra/Dockerfile
  restart: unless-stopped
  stop_grace_period: 90s
  depends_on:
    kafka: { condition: service_healthy }
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-settings: &settings
  TILLROLL_KAFKA: kafka:9092
  # There is one broker, so the log is only as safe as its disk.
  TILLROLL_REPLICAS: 1
  TILLROLL_POSTGRES: postgres://tillroll:${POSTGRES_PASSWORD:?}@postgres/tillroll
  TILLROLL_REDIS: redis://redis
  TILLROLL_ADMIN_KEY: ${TILLROLL_ADMIN_KEY:?}
  TILLROLL_CLUSTER_SECRET: ${TILLROLL_CLUSTER_SECRET:?}
  TILLROLL_JWT_SECRET: ${TILLROLL_JWT_SECRET:-}
  TILLROLL_SANDBOX_SECRET: ${TILLROLL_SANDBOX_SECRET:-}

services:
  node-1:
    <<: *node
    ports: ["127.0.0.1:8081:8080"]
    environment:
      <<: *settings
      TILLROLL_ADVERTISE: http://node-1:8080

  node-2:
    <<: *node
    ports: ["127.0.0.1:8082:8080"]
    environment:
      <<: *settings
      TILLROLL_ADVERTISE: http://node-2:8080

  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:9092"]
      interval: 30s
      start_period: 90s

  postgres:
    image: postgres:17
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: tillroll
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck:
      # Over TCP, because the image first sets the database up on a server that has only a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tillroll]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7
    restart: unless-stopped
    # It is filled again from the log.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  kafka:
  postgres:
