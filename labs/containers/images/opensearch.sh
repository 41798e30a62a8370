# A variable with a dot in its name is a setting.
echo 'network.host: 0.0.0.0' > config/opensearch.yml
mapfile -t settings < <(env | sed -n 's/^[a-z_]*\./-E&/p')
exec bin/opensearch "${settings[@]}"
