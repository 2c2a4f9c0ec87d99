#!/bin/sh
# `edge` and `trainer` on a provisioned box. They run as the locator's user, so that it can read what they write.
set -eu
if [ "$(id -un)" != envcoloc ]; then
    [ "$(id -u)" = 0 ] || exec sudo "$0" "$@"
    exec setpriv --reuid=envcoloc --regid=envcoloc --init-groups "$0" "$@"
fi
# That user cannot enter yours, so relative paths start in the state folder.
export HOME=/var/lib/envcoloc
cd
umask 027
exec "/opt/envcoloc/current/bin/${0##*/}" "$@"
