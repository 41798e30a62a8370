# A variable with a dot in its name is a setting.
set -e
home=$SOFTWARE/libexec/opensearch own=/usr/share/opensearch
export JAVA_HOME=$SOFTWARE/lib/jvm OPENSEARCH_PATH_CONF=$own/config
cp -r "$home/config" $own
sed -i '/logs\//d' $own/config/jvm.options
printf 'network.host: 0.0.0.0\npath: {data: %s/data, logs: %s/logs}\n' $own $own > $own/config/opensearch.yml
mapfile -t settings < <(env | sed -n 's/^[a-z_]*\./-E&/p')
exec "$home/bin/opensearch" "${settings[@]}"
