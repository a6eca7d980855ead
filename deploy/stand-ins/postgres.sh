#!/bin/bash
# What docker-compose.yml relies on in the official image's entrypoint.
set -euo pipefail
[ "$1" = postgres ] || exec "$@"

# The file is read before root is given up.
if [ -n "${POSTGRES_PASSWORD_FILE:-}" ]; then
  POSTGRES_PASSWORD=$(<"$POSTGRES_PASSWORD_FILE")
  export POSTGRES_PASSWORD
  unset POSTGRES_PASSWORD_FILE
fi
if [ "$(id -u)" = 0 ]; then
  install -d -m 700 -o postgres -g postgres "$PGDATA"
  exec setpriv --reuid postgres --regid postgres --init-groups bash "$0" "$@"
fi

if [ ! -s "$PGDATA/PG_VERSION" ]; then
  owner=${POSTGRES_USER:-postgres}
  database=${POSTGRES_DB:-$owner}
  : "${POSTGRES_PASSWORD:?a new database needs a password}"
  initdb --username "$owner" --pwfile <(echo "$POSTGRES_PASSWORD")
  # Connections from inside the container stay trusted.
  echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
  echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
  # This first server answers on its Unix socket only, which can fool a health check.
  pg_ctl --wait --options "-c listen_addresses=''" start
  [ "$database" = postgres ] || createdb --username "$owner" "$database"
  pg_ctl --wait --mode fast stop
fi
exec "$@"
