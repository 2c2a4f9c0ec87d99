#!/bin/sh
# Installs the programs that the tests run against, from Debian's packages.
set -eu
packages="busybox chromium dropbear-bin firefox-esr iproute2 iputils-ping libegl1 libgl1 libusb-1.0-0 mosquitto
mosquitto-clients openssh-client openssh-server openssl python3-venv shellcheck sudo systemd tcpdump zbar-tools"

if ! command -v apt-get >/dev/null; then
    echo "Without apt-get, install the likes of these yourself: $packages" >&2
    exit 0
fi
missing=
for package in $packages; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing for the tests:$missing" >&2
sudo=
[ "$(id -u)" -eq 0 ] || sudo=sudo
$sudo apt-get update -qq
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
