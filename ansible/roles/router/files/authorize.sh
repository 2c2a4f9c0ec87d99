#!/bin/sh
# authorize.sh LABEL [KEY]: lets a box's ssh key log in to this router, or without KEY no longer. Other keys stay.
# Asuswrt writes authorized_keys anew from nvram at each boot, so both get it.
set -eu
label=$1 key=${2:-}
file=$HOME/.ssh/authorized_keys

newline='
'

# wanted KEYS: those, one a line, with the box's as it should be.
wanted() {
    printf '%s\n' "$1" | awk -v label="$label" 'NF && $NF != label'
    [ -z "$key" ] || echo "$key $label"
}

is_right() {
    [ "$(printf '%s\n' "$1" | awk -v label="$label" '$NF == label')" = "${key:+$key $label}" ]
}

# Some releases keep ">" between the keys in nvram, and the others would take it for part of a key.
saved=$(nvram get sshd_authkeys || true)
case $saved in
    *"$newline"*) separator=$newline ;;
    *">ssh-"* | *">ecdsa-"*) separator='>' ;;
    *) if [ "$(nvram get 3rd-party || true)" = merlin ]; then separator='>'; else separator=$newline; fi ;;
esac

saved_keys() {
    nvram get sshd_authkeys | tr "$separator" '\n'
}

if ! is_right "$(saved_keys)"; then
    nvram set "sshd_authkeys=$(printf %s "$(wanted "$(saved_keys)")" | tr '\n' "$separator")"
    nvram commit
    is_right "$(saved_keys)" || { echo "nvram did not take the box's key." >&2 && exit 1; }
    echo changed
fi

umask 077
mkdir -p "${file%/*}"
touch "$file"
if ! is_right "$(cat "$file")"; then
    wanted "$(cat "$file")" >"$file.new"
    mv "$file.new" "$file"
    echo changed
fi
