#!/bin/sh
# CSI extraction on a Raspberry Pi 3B+, 4 or 5 with current Raspberry Pi OS: pi.sh start|status|stop|uninstall, as root.
# Lives in /usr/local/lib/envcoloc with common.sh.
set -u
ROOT=${ENVCOLOC_ROOT:-}
HERE=$(cd "$(dirname "$0")" && pwd)
DEFAULT_INTERFACE=wlan0
FIRMWARE=/lib/firmware/nexmon/brcmfmac43455-sdio.bin
ALTERNATIVE=cyfmac43455-sdio.bin
UNIT=$ROOT/etc/systemd/system/envcoloc-receiver.service
UNIT_LINK=${UNIT%/*}/multi-user.target.wants/${UNIT##*/}
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$HERE/common.sh"

required_files() {
    echo "$FIRMWARE" nexutil tcpdump ip iw rfkill
}

# "CLIENT SERVER" for this ssh session or, since sudo hides which one that is, for all of them.
ssh_sessions() {
    if [ -n "${SSH_CONNECTION:-}" ]; then
        echo "$SSH_CONNECTION" | awk '{ print $1, $3 }'
    else
        tool ss -Htnp state established 2>/dev/null | awk '$3 ~ /:22$/ || /"sshd|"dropbear/ { print $4, $3 }' |
            sed -e 's/:[0-9]* / /' -e 's/:[0-9]*$//' -e 's/[][]//g' -e 's/::ffff://g'
    fi
}

managed_over_wifi() {
    ssh_sessions | while read -r client server; do
        tool ip -o address show dev "$interface" | grep -F " ${server%\%*}/"
        tool ip route get "${client%\%*}" | grep -F " dev $interface "
    done 2>/dev/null | grep -q .
}

reload_driver() {
    quietly modprobe -r brcmfmac_wcc
    quietly modprobe brcmfmac_wcc
    quietly sleep 2
}

load_driver() {
    quietly update-alternatives --install "/lib/firmware/cypress/$ALTERNATIVE" "$ALTERNATIVE" "$FIRMWARE" 30
    quietly update-alternatives --set "$ALTERNATIVE" "$FIRMWARE"
    reload_driver
}

prepare_radio() {
    quietly nmcli dev disconnect "$interface"
    quietly nmcli dev set "$interface" managed no
    quietly nmcli radio wifi off
    [ -z "$country" ] || quietly iw reg set "$country"
    quietly rfkill unblock wifi
    quietly ip link set "$interface" up
    quietly iw dev "$interface" set power_save off
    quietly nexutil "-I$interface" -s86 -i -v0
}

set_monitor() {
    quietly nexutil "-I$interface" "-m$1"
}

add_boot_hook() {
    write_file "$UNIT" "[Unit]
Description=EnvCoLoc: CSI extraction on this Pi's radio
After=NetworkManager.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=\"$HERE/pi.sh\" start
Restart=on-failure
RestartSec=10

[Install]
WantedBy=multi-user.target"
    [ -L "$UNIT_LINK" ] && return
    if ! { mkdir -p "${UNIT_LINK%/*}" && ln -s "../${UNIT##*/}" "$UNIT_LINK"; }; then
        fail cannot_write "$UNIT_LINK cannot be written" "Run this as root, and check the free space."
    fi
    changed=changed
}

remove_boot_hook() {
    [ -f "$UNIT" ] || return 0
    rm -f "$UNIT_LINK" "$UNIT" || fail cannot_write "$UNIT cannot be removed" "Run this as root."
    changed=changed
}

# Leaves a stock radio alone: it may be carrying this very session.
restore_stock() {
    tool update-alternatives --list "$ALTERNATIVE" 2>/dev/null | grep -qF "$FIRMWARE" || return 0
    if ! quietly update-alternatives --remove "$ALTERNATIVE" "$FIRMWARE"; then
        fail cannot_write "the stock firmware cannot be selected" "Run this as root."
    fi
    quietly update-alternatives --auto "$ALTERNATIVE"
    managed_over_wifi || reload_driver
    quietly nmcli radio wifi on
    quietly nmcli dev set "$interface" managed yes
    changed=changed
}

main "$@"
