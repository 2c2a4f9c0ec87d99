#!/bin/sh
# Stands in for each of a receiver's tools, under that tool's name. The radio's state is the files in /run/radio, which
# a reboot empties; the faults that a test asks for are the files in /faults.
# It also stands in for the patched firmware, which is known by the "nexmon.org/csi" in its version.
ROOT=${ENVCOLOC_ROOT:-}
RADIO=$ROOT/run/radio
FAULTS=$ROOT/faults
ALTERNATIVE=$ROOT/etc/alternative
FIRMWARE_IN_PLACE=$ROOT/lib/firmware/brcm/brcmfmac43455-sdio.bin
HOLDERS=$ROOT/sys/module/brcmfmac/holders
name=${0##*/}
echo "$name $*" >>"$ROOT/calls.log"

refuse() {
    echo "$name: $*" >&2
    exit 1
}

hang() {
    echo "$$" >>"$ROOT/hung.log"
    exec sleep 60
}

unload() {
    rm -f "$RADIO/up" "$RADIO/monitor" "$RADIO/parameters" "$RADIO/crashed" "$RADIO/mon0" "$RADIO/patched"
    : >"$RADIO/unloaded"
}

load() {
    [ ! -f "$FAULTS/slow_driver" ] || sleep 1
    rm -f "$RADIO/unloaded" "$RADIO/holder_removed"
    if [ "$1" = patched ]; then
        : >"$RADIO/patched"
        echo "10.10.122.20 (nexmon.org/csi: stand-in)" >>"$RADIO/dmesg"
    fi
}

# An old kernel's patched driver, with the netlink nexutil. The firmware lies where the stock one did.
has_own_nexmon() {
    [ -f "$FIRMWARE_IN_PLACE" ]
}

is_patched() {
    [ -f "$RADIO/patched" ] || has_own_nexmon
}

answers() {
    case $1 in -Ieth5 | -Ieth6 | -Iwlan0) ;; *) return 1 ;; esac
    [ -f "$RADIO/up" ] && [ ! -f "$RADIO/crashed" ] && [ ! -f "$FAULTS/dead" ]
}

# The Pi's vendor-command build waits for ever. The others print this and exit 0.
firmware_error() {
    case $1 in -Iwlan*) has_own_nexmon || hang ;; esac
    echo "$2"
}

nexutil() {
    if [ "$2" = -k ] && ! answers "$1"; then
        firmware_error "$1" "chanspec: 0x6863, 85/160"
    elif [ "$2" = -k ] && [ -f "$RADIO/parameters" ] && [ ! -f "$FAULTS/channel_not_allowed" ]; then
        od -An -tx1 -N2 "$RADIO/parameters" | awk '{ print "chanspec: 0x" $2 $1 ", stand-in" }'
    elif [ "$2" = -k ]; then
        echo "chanspec: 0x1001, 1"
    elif ! answers "$1" || ! is_patched; then
        firmware_error "$1" "__nex_driver_io: error ret=-1 errno=95"
    elif [ "$2" = -s500 ] && [ ! -f "$FAULTS/ignores_parameters" ]; then
        echo "${5#-v}" | base64 -d >"$RADIO/new" && mv "$RADIO/new" "$RADIO/parameters"
    elif [ "$2" = -g501 ]; then
        echo "0x000000:$(od -An -tx1 -j2 -N1 "$RADIO/parameters" 2>/dev/null || echo ' 00') 00 00 00"
    elif [ "$2" = -m ]; then
        echo "monitor: $(cat "$RADIO/monitor" 2>/dev/null || echo 0)"
    elif ! has_own_nexmon; then
        case $2 in -m?) echo "${2#-m}" >"$RADIO/monitor" ;; esac
    fi
    exit 0
}

# brcmfmac is held by a vendor's module, whose name depends on the kernel, or by none.
modprobe() {
    holder=$(ls "$HOLDERS" 2>/dev/null)
    case $* in
        "-r brcmfmac")
            [ -z "$holder" ] || [ -f "$RADIO/holder_removed" ] || refuse "FATAL: Module brcmfmac is in use."
            [ ! -f "$FAULTS/driver_in_use" ] || refuse "FATAL: Module brcmfmac is in use."
            unload
            ;;
        "-r $holder")
            : >"$RADIO/holder_removed"
            [ -f "$FAULTS/driver_in_use" ] || unload
            ;;
        brcmfmac | "$holder")
            [ -f "$RADIO/unloaded" ] || return 0
            if [ -s "$ALTERNATIVE" ] && [ ! -f "$FAULTS/module_refused" ]; then load patched; else load stock; fi
            has_own_nexmon && load patched
            return 0
            ;;
        *) refuse "FATAL: Module ${2:-$1} not found." ;;
    esac
}

[ ! -f "$FAULTS/hangs_$name" ] || hang
case "$name $*" in
    nexutil*) nexutil "$@" ;;
    modprobe*) modprobe "$@" ;;
    "tcpdump -h") echo "Usage: tcpdump [ --immediate-mode ]" ;;
    tcpdump*)
        echo "tcpdump: listening on the stand-in" >&2
        mkfifo "$RADIO/tap.$$"
        exec cat "$RADIO/tap.$$"
        ;;
    "wl -i "*" up" | "ip link set wlan0 up") [ -f "$FAULTS/rf_kill" ] || [ -f "$RADIO/unloaded" ] || : >"$RADIO/up" ;;
    "wl -i "*" monitor "?) echo "$4" >"$RADIO/monitor" ;;
    "wl -i eth6 assoclist") cat "$FAULTS/assoclist" ;;
    "iw dev wlan0 info") [ ! -f "$RADIO/unloaded" ] && printf 'Interface wlan0\n\twiphy 3\n' ;;
    "iw phy phy3 interface add mon0 type monitor")
        has_own_nexmon || refuse "command failed: Operation not supported (-95)"
        : >"$RADIO/mon0"
        ;;
    "iw dev mon0 del") rm "$RADIO/mon0" && echo 0 >"$RADIO/monitor" ;;
    "ip link set mon0 up") [ -f "$RADIO/mon0" ] && echo 2 >"$RADIO/monitor" ;;
    rmmod*)
        [ ! -f "$FAULTS/driver_in_use" ] || refuse "can't unload 'dhd': Resource temporarily unavailable"
        unload
        ;;
    insmod*)
        [ -f "$RADIO/unloaded" ] || refuse "can't insert '$1': File exists"
        [ ! -f "$FAULTS/module_refused" ] || refuse "can't insert '$1': invalid module format"
        load patched
        ;;
    "update-alternatives --set"*) echo "$3" >"$ALTERNATIVE" ;;
    "update-alternatives --list"*) cat "$ALTERNATIVE" ;;
    "update-alternatives --remove"*) rm "$ALTERNATIVE" ;;
    "nvram get"*) cat "$ROOT/etc/nvram.$2" 2>/dev/null ;;
    "nvram set"*) echo "${2#*=}" >"$ROOT/etc/nvram.${2%%=*}" ;;
    dmesg*) cat "$RADIO/dmesg" ;;
    "ip -o address"*) cat "$FAULTS/wifi_addresses" ;;
    "ip route get"*) cat "$FAULTS/route" ;;
    ss*) cat "$FAULTS/sessions" ;;
    "sudo -n"*)
        shift
        unset SSH_CONNECTION
        exec "$@"
        ;;
esac
