#!/bin/sh
# CSI extraction on a Raspberry Pi 3B+, 4 or 5: pi.sh start|status|stop|uninstall, as root.
# Lives in /usr/local/lib/envcoloc with common.sh. `pi.sh has-own-nexmon` answers by its exit code.
set -u
ROOT=${ENVCOLOC_ROOT:-}
HERE=$(cd "$(dirname "$0")" && pwd)
DEFAULT_INTERFACE=wlan0
FIRMWARE=/lib/firmware/nexmon/brcmfmac43455-sdio.bin
LOCK=$ROOT/run/envcoloc-radio.lock
INTERFACE_LIMIT_S=10
ALTERNATIVE=cyfmac43455-sdio.bin
UNIT=$ROOT/etc/systemd/system/envcoloc-receiver.service
UNIT_LINK=${UNIT%/*}/multi-user.target.wants/${UNIT##*/}
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$HERE/common.sh"

# Whether the owner has put Nexmon in the stock firmware's place, as is done on kernels up to 5.10. Its firmware,
# driver and nexutil then belong together, and stay as they are.
has_own_nexmon() {
    [ ! -e "$ROOT$FIRMWARE" ] &&
        grep -qs nexmon.org/csi "$ROOT"/lib/firmware/brcm/brcmfmac43455-sdio.bin "$ROOT/lib/firmware/cypress/$ALTERNATIVE"
}

required_files() {
    has_own_nexmon || echo "$FIRMWARE"
    echo nexutil tcpdump ip iw rfkill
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

# Which vendor's module holds the driver, if any does, depends on the kernel.
reload_driver() {
    for holder in "$ROOT"/sys/module/brcmfmac/holders/*; do
        [ ! -e "$holder" ] || driver_step modprobe -r "${holder##*/}"
    done
    driver_step modprobe -r brcmfmac
    driver_step modprobe brcmfmac
    waited_s=0
    until quietly iw dev "$interface" info || [ "$waited_s" = "$INTERFACE_LIMIT_S" ]; do
        "$SLEEP" 1
        waited_s=$((waited_s + 1))
    done
}

load_driver() {
    # Under the capture's unit, which has no right to load modules: see systemd/local-receiver.conf.
    if [ -n "${ENVCOLOC_RELOAD_REQUEST:-}" ]; then
        echo "$problem" >"$ENVCOLOC_RELOAD_REQUEST"
        fail_on_problem
    fi
    if ! has_own_nexmon; then
        quietly update-alternatives --install "/lib/firmware/cypress/$ALTERNATIVE" "$ALTERNATIVE" "$FIRMWARE" 30
        quietly update-alternatives --set "$ALTERNATIVE" "$FIRMWARE"
    fi
    reload_driver
}

prepare_radio() {
    quietly nmcli dev disconnect "$interface"
    quietly nmcli dev set "$interface" managed no
    quietly nmcli radio wifi off
    quietly wpa_cli -i "$interface" terminate
    [ -z "$country" ] || quietly iw reg set "$country"
    quietly rfkill unblock wifi
    quietly ip link set "$interface" up
    quietly iw dev "$interface" set power_save off
}

# Nexmon's own driver monitors for as long as mon0 is up. The stock driver cannot make one.
set_monitor() {
    if [ "$1" = 0 ]; then
        has_own_nexmon && quietly iw dev mon0 del && return
    else
        quietly nexutil "-I$interface" -s86 -i -v0 # no power saving
        has_own_nexmon && raise_mon0 && return
    fi
    quietly nexutil "-I$interface" "-m$1"
}

raise_mon0() {
    wiphy=$(tool iw dev "$interface" info 2>/dev/null | awk '$1 == "wiphy" { print $2 }')
    quietly iw phy "phy$wiphy" interface add mon0 type monitor
    quietly ip link set mon0 up
}

add_boot_hook() {
    write_file "$UNIT" "[Unit]
Description=EnvCoLoc: CSI extraction on this Pi's radio
After=NetworkManager.service dhcpcd.service
StartLimitIntervalSec=0

[Service]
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
    has_own_nexmon && return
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

if [ "${1:-}" = has-own-nexmon ]; then has_own_nexmon; else main "$@"; fi
