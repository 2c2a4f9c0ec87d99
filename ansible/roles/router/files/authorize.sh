#!/bin/sh
# authorize.sh LABEL [KEY]: lets a box's ssh key log in to this router, or without KEY no longer. Other keys stay.
# Asuswrt writes authorized_keys anew from nvram at each boot, so both get it.
set -eu
label=$1 key=${2:-}
file=$HOME/.ssh/authorized_keys

# Some releases keep ">" between the keys in nvram.
wanted() {
    printf '%s\n' "$1" | tr '>' '\n' | awk -v label="$label" 'NF && $NF != label'
    [ -z "$key" ] || echo "$key $label"
}

is_right() {
    [ "$(printf '%s\n' "$1" | tr '>' '\n' | awk -v label="$label" '$NF == label')" = "${key:+$key $label}" ]
}

saved=$(nvram get sshd_authkeys || true)
if ! is_right "$saved"; then
    nvram set "sshd_authkeys=$(wanted "$saved")"
    nvram commit
    is_right "$(nvram get sshd_authkeys)" || { echo "nvram did not take the box's key." >&2 && exit 1; }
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
