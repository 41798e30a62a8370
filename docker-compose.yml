# Gridtally's streaming mode on one Docker host, with Compose 2.23.1 or later. See docs/how-to/streaming.md.
#
# Every user of a Linux host can reach a container's own address, whether or not a port is published. So Kafka
# asks for a login on every listener, and OpenSearch and Dashboards listen only on the loopback of a network that
# they share with a gate, which asks for a password.
#
# The images' uids may belong to people on the host. Every container therefore runs in the group 60578, which
# nobody there should have: Linux lets a user look into a process only if both its user and its group are theirs.
name: gridtally

x-gridtally: &gridtally
  build:
    context: .
    dockerfile: deploy/Dockerfile
  user: gridtally:60578
  init: true
  restart: unless-stopped
  stop_grace_period: 30s

x-books: &books
  <<: *gridtally
  # The file is named, so that a container without it fails instead of keeping books of its own in SQLite.
  # It lies outside the volumes, which under podman would hide it.
  environment:
    GRIDTALLY_SETTINGS: /etc/gridtally/settings.yaml
  configs:
    - source: settings
      target: /etc/gridtally/settings.yaml
  volumes:
    - home:/var/lib/gridtally
    - secrets:/secrets:ro
  depends_on:
    kafka:
      condition: service_healthy
    opensearch:
      condition: service_healthy
    gate:
      condition: service_started

services:
  # Makes the passwords at the first `up`, and keeps them.
  secrets:
    <<: *gridtally
    user: "0:60578"
    entrypoint: [python, -m, gridtally.operations.stack.compose]
    command: [prepare, /secrets]
    restart: "no"
    network_mode: none
    volumes:
      - secrets:/secrets

  kafka:
    image: apache/kafka:4.1.2
    user: "1000:60578"
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    # The image's own scripts would open a JMX port.
    entrypoint: [sh, -ec]
    command:
      - |
        if [ ! -e /var/lib/kafka/data/meta.properties ]; then
          id=$$(java kafka.tools.StorageTool random-uuid)
          java kafka.tools.StorageTool format --cluster-id="$$id" -c /secrets/kafka.properties
        fi
        exec java -Xmx1g -XX:+ExitOnOutOfMemoryError -XX:+DisableAttachMechanism -Dlog4j2.level=warn \
          kafka.Kafka /secrets/kafka.properties
    environment:
      CLASSPATH: /opt/kafka/libs/*
    volumes:
      - kafka:/var/lib/kafka/data
      - secrets:/secrets:ro
    depends_on:
      secrets:
        condition: service_completed_successfully
    healthcheck:
      # Podman splits an argument at its spaces, and the first word alone would always succeed.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]
      interval: 5s
      retries: 30

  # Only holds the network, so that any of the three in it can restart without the others.
  search:
    <<: *gridtally
    entrypoint: [sleep]
    command: [infinity]
    ports:
      - 127.0.0.1:9200:9200
      - 127.0.0.1:5601:5601

  gate:
    <<: *gridtally
    entrypoint: [python, -m, gridtally.operations.stack.compose]
    command:
      [gate, /secrets/opensearch.password, --host, 0.0.0.0, --forward, "9200", "9201", --forward, "5601", "5602"]
    network_mode: service:search
    volumes:
      - secrets:/secrets:ro
    depends_on:
      secrets:
        condition: service_completed_successfully

  opensearch:
    image: opensearchproject/opensearch:3.5.0
    user: "1000:60578"
    restart: unless-stopped
    network_mode: service:search
    environment:
      network.host: 127.0.0.1
      http.port: 9201
      discovery.type: single-node
      cluster.routing.allocation.disk.threshold_enabled: "false"
      DISABLE_SECURITY_PLUGIN: "true"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      DISABLE_PERFORMANCE_ANALYZER_AGENT_CLI: "true"
      OPENSEARCH_JAVA_OPTS: -Xms2g -Xmx2g -XX:+DisableAttachMechanism
    ulimits:
      nofile: 65536
    volumes:
      - opensearch:/usr/share/opensearch/data
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9201/_cluster/health?wait_for_status=yellow&timeout=5s"]
      interval: 10s
      timeout: 10s
      retries: 20

  dashboards:
    image: opensearchproject/opensearch-dashboards:3.5.0
    user: "1000:60578"
    restart: unless-stopped
    network_mode: service:search
    environment:
      SERVER_HOST: 127.0.0.1
      SERVER_PORT: 5602
      OPENSEARCH_HOSTS: '["http://127.0.0.1:9201"]'
      DISABLE_SECURITY_DASHBOARDS_PLUGIN: "true"
    depends_on:
      opensearch:
        condition: service_healthy

  # Runs once at each `up`, and leaves the objects of an earlier install as they are.
  dashboards-install:
    <<: *gridtally
    command: [dashboards, install, "http://127.0.0.1:5602", --utc, --wait, "600"]
    restart: "no"
    network_mode: service:search
    depends_on:
      dashboards:
        condition: service_started

  worker:
    <<: *books
    command: [worker]
    scale: 2

  server:
    <<: *books
    # Clear text inside the container's network. Set `server.tls` before you publish the port more widely.
    command: [serve, --listen, "0.0.0.0:7443", --allow-cleartext]
    ports:
      - 127.0.0.1:7443:7443

configs:
  settings:
    # The passwords cross only Docker's bridge, which takes root to listen in on.
    content: |
      kafka:
        bootstrap: kafka:19092
        sasl_mechanism: PLAIN
        sasl_user: broker
        sasl_password_file: /secrets/kafka.password
        allow_cleartext: true
      opensearch:
        url: http://search:9200
        user: gridtally
        password_file: /secrets/opensearch.password
        allow_cleartext: true
      monitoring:
        # Not published: the server on 9464, each worker on 9465. They name no person, project or job.
        listen: 0.0.0.0:9464

volumes:
  home:
  kafka:
  opensearch:
  secrets:
