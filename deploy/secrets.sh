#!/bin/sh
# Makes, in the current folder, whichever of compose's secrets do not exist yet. Those that do are never changed.
set -eu
umask 077

new_secret() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }
value_of() { sed -n "s/^$1=//p" .env | tail -n 1 | tr -d "\"' \r"; }

touch .env
chmod 600 .env
[ -z "$(tail -c 1 .env)" ] || echo >>.env
for name in LUNECUT_API_KEYS LUNECUT_PREDICT_KEYS LUNECUT_METRICS_KEYS STACK_POSTGRES_PASSWORD; do
    [ -n "$(value_of "$name")" ] || echo "$name=$(new_secret)" >>.env
done

# Compose mounts each file with the owner and mode it has here, and Prometheus and Grafana run as users of their own.
# So the files are readable by all, and it is the folder that keeps this machine's other users out.
mkdir -p .secrets
chmod 700 .secrets
value_of LUNECUT_METRICS_KEYS | cut -d , -f 1 >.secrets/metrics_key
[ -s .secrets/grafana_password ] || echo "$(new_secret)" >.secrets/grafana_password
chmod 644 .secrets/metrics_key .secrets/grafana_password
