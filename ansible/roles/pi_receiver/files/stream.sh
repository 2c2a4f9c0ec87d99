#!/bin/sh
# All that the box's ssh key may run on a Pi: `pi.sh stream`, with the options that the box asks for.
set -euf
case ${SSH_ORIGINAL_COMMAND:-} in
    *"/pi.sh stream "*) ;;
    *) echo "This key may only run pi.sh stream." >&2 && exit 2 ;;
esac
# Split into words, and never read by a shell. pi.sh refuses any word that is not plain.
# shellcheck disable=SC2086
set -- /usr/local/lib/envcoloc/pi.sh stream ${SSH_ORIGINAL_COMMAND#*/pi.sh stream }
[ "$(id -u)" = 0 ] || set -- sudo -n "$@"
exec "$@"
