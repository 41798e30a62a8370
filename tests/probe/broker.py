"""Creates and reads topics on a real broker, and sets up a broker that also listens with TLS and SASL."""

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from gridtally.operations.stack.processes import free_ports
from gridtally_probe.kafka import site_topic
from gridtally_probe.wire.usage_pb2 import UsageBatch
from tests.servers import Kafka, wait_for

PARTITIONS = 3
PASSWORD = "s3cret word"


def create_topic(bootstrap, prefix, site, config=None):
    admin, name = AdminClient({"bootstrap.servers": bootstrap}), site_topic(prefix, site)
    admin.create_topics([NewTopic(name, PARTITIONS, config=config or {})])[name].result()
    wait_for(lambda: len(admin.list_topics(name).topics[name].partitions) == PARTITIONS)


def topic_contents(bootstrap, prefix, site):
    """Returns every batch in a site's topic, with its partition."""
    config = {"bootstrap.servers": bootstrap, "group.id": prefix, "enable.auto.commit": False}
    consumer = Consumer(config | {"enable.partition.eof": True, "fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(site_topic(prefix, site), number, 0) for number in range(PARTITIONS)])
    contents, ended = [], set()
    while len(ended) < PARTITIONS:
        message = consumer.poll(60)
        if error := message.error():
            assert error.code() == error._PARTITION_EOF
            ended.add(message.partition())
        else:
            contents.append((message.partition(), UsageBatch.FromString(message.value())))
    consumer.close()
    return contents


def topic_records(bootstrap, prefix, site):
    return [record for _, batch in topic_contents(bootstrap, prefix, site) for record in batch.records]


def secured_broker(folder, certificates):
    """Besides `address` it has `mutual_tls` and `sasl_tls`. It would create topics if asked to."""
    broker = Kafka(folder)
    broker.mutual_tls, broker.sasl_tls = (f"127.0.0.1:{port}" for port in free_ports([0, 0]))
    listeners = f"PLAINTEXT://{broker.address},SSL://{broker.mutual_tls},SASL_SSL://{broker.sasl_tls}"

    def pem(name):
        return (certificates / name).read_text().replace("\n", r"\n")

    broker.properties = {
        "listeners": f"{listeners},CONTROLLER://127.0.0.1:{broker.inner_port}",
        "advertised.listeners": listeners,
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"
        ),
        "auto.create.topics.enable": "true",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": pem("server.key"),
        "ssl.keystore.certificate.chain": pem("server.crt"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.certificates": pem("probe.crt"),
        "ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'org.apache.kafka.common.security.plain.PlainLoginModule required user_probe="{PASSWORD}";'
        ),
    }
    return broker
