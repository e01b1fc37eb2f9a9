#!/bin/sh
# /usr/local/bin/ariel: runs a command with the service's account, settings and working folder.
set -eu
[ "$(id -un)" = ariel ] || exec sudo -H -u ariel "$0" "$@"
set -a
. /etc/ariel/ariel.env
cd /var/lib/ariel
exec /opt/ariel/current/bin/ariel "$@"
