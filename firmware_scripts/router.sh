#!/bin/sh
# CSI extraction on an Asus RT-AC86U: router.sh start|status|stop|uninstall. Lives in /jffs/envcoloc with common.sh.
set -u
ROOT=${ENVCOLOC_ROOT:-}
HERE=$(cd "$(dirname "$0")" && pwd)
DEFAULT_INTERFACE=eth6
LOCK=$ROOT/tmp/envcoloc-radio.lock
BOOT_SCRIPT=$ROOT/jffs/scripts/services-start
# shellcheck source-path=SCRIPTDIR source=common.sh
. "$HERE/common.sh"

required_files() {
    echo /jffs/dhd.ko nexutil tcpdump wl
}

# Reloading the driver takes both radios down. Wired and wireless clients share one bridge, so ask the radios.
managed_over_wifi() {
    [ -n "${SSH_CONNECTION:-}" ] || return 1
    # As a repeater or a media bridge, the router's own uplink is WiFi.
    case $(tool nvram get sw_mode)/$(tool nvram get wlc_psta) in 2/* | 3/[12]) return 0 ;; esac
    client=$(awk -v ip="${SSH_CONNECTION%% *}" '$1 == ip { print $4; exit }' "$ROOT/proc/net/arp")
    [ -n "$client" ] || return 1
    for radio in eth5 eth6 wl0.1 wl0.2 wl0.3 wl1.1 wl1.2 wl1.3; do
        tool wl -i "$radio" assoclist 2>/dev/null | grep -qi "$client" && return 0
    done
    return 1
}

load_driver() {
    # If a module stays loaded, insmod says so. If none was, all is well.
    quietly rmmod dhd
    driver_step insmod "$ROOT/jffs/dhd.ko"
}

prepare_radio() {
    quietly wl -i "$interface" up
    quietly wl -i "$interface" radio on
    [ -z "$country" ] || quietly wl -i "$interface" country "$country"
    quietly ifconfig "$interface" up
}

set_monitor() {
    quietly wl -i "$interface" monitor "$1"
    # Stops the phase jumps between cores, on the firmware that knows it.
    [ "$1" = 0 ] || quietly nexutil "-I$interface" -s526 -i -l4 -v1
}

other_boot_lines() {
    if [ -f "$BOOT_SCRIPT" ]; then grep -v '# envcoloc$' "$BOOT_SCRIPT"; else echo '#!/bin/sh'; fi
}

# Only Asuswrt-Merlin runs this script. On stock firmware, `edge capture` re-arms the router when it reconnects.
# The line goes second, since the owner's script may end with an exit.
add_boot_hook() {
    hook="'$HERE/router.sh' start >/dev/null 2>&1 & # envcoloc"
    write_file "$BOOT_SCRIPT" "$(other_boot_lines | awk -v hook="$hook" '
        NR == 1 && !/^#!/ { print "#!/bin/sh"; print hook; placed = 1 }
        { print }
        !placed { print hook; placed = 1 }
        END { if (!placed) { print "#!/bin/sh"; print hook } }')" 755
    if [ "$(tool nvram get jffs2_scripts)" != 1 ]; then
        quietly nvram set jffs2_scripts=1
        quietly nvram commit
    fi
}

remove_boot_hook() {
    [ ! -f "$BOOT_SCRIPT" ] || write_file "$BOOT_SCRIPT" "$(other_boot_lines)" 755
}

# The patched module is only ever loaded into memory, so a restart is the way back.
restore_stock() {
    :
}

main "$@"
