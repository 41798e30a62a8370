# KAFKA_NODE_ID=1 becomes node.id=1.
set -e
env | sed -n 's/^KAFKA_//p' | while IFS== read -r name value; do
    echo "$(tr 'A-Z_' 'a-z.' <<< "$name")=$value"
done > /tmp/server.properties
export CLASSPATH='/opt/kafka/libs/*'
java kafka.tools.StorageTool format --cluster-id="$(java kafka.tools.StorageTool random-uuid)" -c /tmp/server.properties
exec java kafka.Kafka /tmp/server.properties
