#!/bin/sh
# What the playbook does on a Pi, as root. It is a script since the systems for which Nexmon has ready-made binaries
# have no Python that Ansible accepts. It prints "changed" if it changed anything.
#   setup.sh packages [offline]
#   setup.sh authorize USER LABEL [KEY]    without KEY, takes the box's login away
set -eu
FOLDER=/usr/local/lib/envcoloc
SUDOERS=/etc/sudoers.d/envcoloc

# A Pi that has them all needs neither the internet nor apt's lists.
packages() {
    missing=''
    for package in iproute2:ip iw:iw rfkill:rfkill tcpdump:tcpdump; do
        command -v "${package#*:}" >/dev/null || missing="$missing ${package%:*}"
    done
    [ -n "$missing" ] || return 0
    [ "${1:-}" = offline ] || apt-get update -q
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -qy $missing
    echo changed
}

# replace PATH OWNER MODE TEXT [CHECKER...]. sudo passes over a name with a dot, so it never reads half a file.
replace() {
    path=$1 owner=$2 mode=$3 text=$4
    shift 4
    [ "$(cat "$path" 2>/dev/null)" != "$text" ] || return 0
    install -o "$owner" -m "$mode" /dev/null "$path.new"
    printf '%s\n' "$text" >"$path.new"
    [ $# = 0 ] || "$@" "$path.new"
    sync "$path.new"
    mv "$path.new" "$path"
    echo changed
}

authorize() {
    user=$1 label=$2 key=${3:-}
    home=$(getent passwd "$user" | cut -d: -f6)
    keys_file=${home:?there is no user $user}/.ssh/authorized_keys
    others=$(awk -v label="$label" '$NF != label' "$keys_file" 2>/dev/null || true)
    if [ -z "$key" ]; then
        replace "$keys_file" "$user" 600 "$others"
        rm -f "$SUDOERS"
        return
    fi
    replace "$SUDOERS" root 440 "$user ALL=(root) NOPASSWD: $FOLDER/pi.sh stream *" visudo -cqf
    line="restrict,command=\"$FOLDER/stream.sh\" $key $label"
    grep -qsxF "$line" "$keys_file" && return
    [ -d "${keys_file%/*}" ] || install -d -o "$user" -m 700 "${keys_file%/*}"
    replace "$keys_file" "$user" 600 "$(printf '%s\n%s\n' "$others" "$line" | sed '1{/^$/d}')"
}

case ${1:-} in
    packages | authorize) "$@" ;;
    *) echo "Run: $0 packages|authorize" >&2 && exit 2 ;;
esac
