# Gridtally's streaming mode on one Docker host. See docs/streaming.md.
# Kafka, OpenSearch and Dashboards ask for no password here, so every port is published on loopback only.
name: gridtally

x-gridtally: &gridtally
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  stop_grace_period: 30s
  configs:
    - source: settings
      target: /var/lib/gridtally/settings.yaml
  volumes:
    - home:/var/lib/gridtally
  depends_on:
    kafka:
      condition: service_healthy
    opensearch:
      condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_RETENTION_MINUTES: 527040
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      retries: 10

  opensearch:
    image: opensearchproject/opensearch:3.5.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9200:9200
    environment:
      discovery.type: single-node
      cluster.routing.allocation.disk.threshold_enabled: "false"
      DISABLE_SECURITY_PLUGIN: "true"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      OPENSEARCH_JAVA_OPTS: -Xms2g -Xmx2g
    ulimits:
      nofile: 65536
    volumes:
      - opensearch:/usr/share/opensearch/data
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://localhost:9200/_cluster/health?wait_for_status=yellow&timeout=5s"]
      interval: 10s
      timeout: 10s
      retries: 20

  dashboards:
    image: opensearchproject/opensearch-dashboards:3.5.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:5601:5601
    environment:
      OPENSEARCH_HOSTS: '["http://opensearch:9200"]'
      DISABLE_SECURITY_DASHBOARDS_PLUGIN: "true"
    depends_on:
      opensearch:
        condition: service_healthy

  # Runs once at each `up`, and replaces the objects that it loaded before.
  dashboards-install:
    <<: *gridtally
    command: [dashboards, install, "http://dashboards:5601", --utc, --wait, "600"]
    restart: "no"
    volumes: []
    depends_on:
      dashboards:
        condition: service_started

  worker:
    <<: *gridtally
    command: [worker]
    scale: 2

  server:
    <<: *gridtally
    # Clear text inside the container's network. Set `server.tls` before you publish the port more widely.
    command: [serve, --listen, "0.0.0.0:7443", --allow-cleartext]
    ports:
      - 127.0.0.1:7443:7443

configs:
  settings:
    content: |
      kafka:
        bootstrap: kafka:19092
      opensearch:
        url: http://opensearch:9200
      monitoring:
        # Within the containers' network only: the server on 9464, each worker on 9465.
        listen: 0.0.0.0:9464

volumes:
  home:
  kafka:
  opensearch:
