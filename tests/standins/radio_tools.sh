#!/bin/sh
# Stands in for each of a receiver's tools, under that tool's name. The radio's state is the files in /run/radio, which
# a reboot empties; the faults that a test asks for are the files in /faults.
ROOT=${ENVCOLOC_ROOT:-}
RADIO=$ROOT/run/radio
FAULTS=$ROOT/faults
ALTERNATIVE=$ROOT/etc/alternative
name=${0##*/}
echo "$name $*" >>"$ROOT/calls.log"

load() {
    rm -f "$RADIO/up" "$RADIO/monitor" "$RADIO/parameters" "$RADIO/crashed" "$RADIO/patched"
    if [ "$1" = patched ]; then
        : >"$RADIO/patched"
        echo "10.10.122.20 (nexmon.org/csi: stand-in)" >>"$RADIO/dmesg"
    fi
}

answers() {
    case $1 in -Ieth5 | -Ieth6 | -Iwlan0) ;; *) return 1 ;; esac
    [ -f "$RADIO/up" ] && [ ! -f "$RADIO/crashed" ] && [ ! -f "$FAULTS/dead" ]
}

# Like the real one, it exits 0 whatever happens.
nexutil() {
    if [ "$2" = -k ] && ! answers "$1"; then
        echo "chanspec: 0x6863, 85/160"
    elif [ "$2" = -k ] && [ -f "$RADIO/parameters" ] && [ ! -f "$FAULTS/channel_not_allowed" ]; then
        od -An -tx1 -N2 "$RADIO/parameters" | awk '{ print "chanspec: 0x" $2 $1 ", stand-in" }'
    elif [ "$2" = -k ]; then
        echo "chanspec: 0x1001, 1"
    elif ! answers "$1" || [ ! -f "$RADIO/patched" ]; then
        echo "__nex_driver_io: error ret=-1 errno=95"
    elif [ "$2" = -s500 ] && [ ! -f "$FAULTS/ignores_parameters" ]; then
        echo "${5#-v}" | base64 -d >"$RADIO/new" && mv "$RADIO/new" "$RADIO/parameters"
    elif [ "$2" = -g501 ]; then
        echo "0x000000:$(od -An -tx1 -j2 -N1 "$RADIO/parameters" 2>/dev/null || echo ' 00') 00 00 00"
    else
        case $2 in -m?) echo "${2#-m}" >"$RADIO/monitor" ;; esac
    fi
    exit 0
}

case "$name $*" in
    nexutil*) nexutil "$@" ;;
    "tcpdump -h") echo "Usage: tcpdump [ --immediate-mode ]" ;;
    tcpdump*)
        echo "tcpdump: listening on the stand-in" >&2
        mkfifo "$RADIO/tap.$$"
        exec cat "$RADIO/tap.$$"
        ;;
    "wl -i "*" up" | "ip link set "*" up") [ -f "$FAULTS/rf_kill" ] || : >"$RADIO/up" ;;
    "wl -i "*" monitor "?) echo "$4" >"$RADIO/monitor" ;;
    "wl -i eth6 assoclist") cat "$FAULTS/assoclist" ;;
    rmmod* | "modprobe -r"*) load stock ;;
    insmod*) [ ! -f "$FAULTS/module_refused" ] && load patched ;;
    modprobe*) [ ! -s "$ALTERNATIVE" ] || [ -f "$FAULTS/module_refused" ] || load patched ;;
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
