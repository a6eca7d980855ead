#!/bin/sh
# As in the official image, the server gives up root before it reads its configuration.
set -eu
if [ "$1" = redis-server ] && [ "$(id -u)" = 0 ]; then
  chown -R redis .
  exec setpriv --reuid redis --regid redis --clear-groups "$@"
fi
exec "$@"
