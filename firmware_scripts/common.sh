# shellcheck shell=sh
# The commands of router.sh and pi.sh. Each of those supplies: DEFAULT_INTERFACE, LOCK, required_files,
# managed_over_wifi, load_driver, prepare_radio, set_monitor, add_boot_hook, remove_boot_hook and restore_stock.
#
# When the firmware refuses a request, one build of nexutil exits 0 and another waits for ever. So every tool runs under
# a time limit, and the radio's state is read back.

SETTINGS=$HERE/receiver.conf
changed=unchanged
NEXUTIL_LIMIT_S=2 TOOL_LIMIT_S=30 LOCK_LIMIT_S=90
TIMED_OUT=124

# fail NAME CAUSE FIX. The names and exit codes are an interface: see docs/problems.md.
fail() {
    printf 'error: %s: %s.\nfix: %s\n' "$1" "$2" "$3" >&2
    case $1 in
        missing_file) exit 10 ;;
        stock_firmware) exit 11 ;;
        no_answer) exit 12 ;;
        wrong_channel) exit 13 ;;
        not_collecting) exit 14 ;;
        crashed) exit 15 ;;
        rf_kill) exit 16 ;;
        managed_over_wifi) exit 17 ;;
        monitor_interface) exit 18 ;;
        tcpdump_failed) exit 19 ;;
        still_collecting) exit 20 ;;
        cannot_write) exit 21 ;;
        driver_failed) exit 22 ;;
        busy) exit 23 ;;
        *) exit 2 ;;
    esac
}

# Tools are named by their whole path, since BusyBox prefers its own applets to anything on PATH.
path_of() {
    for folder in jffs usr/local/bin usr/sbin sbin usr/bin bin; do
        if [ -f "$ROOT/$folder/$1" ] && [ -x "$ROOT/$folder/$1" ]; then
            echo "$ROOT/$folder/$1"
            return
        fi
    done
    return 1
}

# tool NAME ARGUMENTS: its exit code, or TIMED_OUT. A router has no `timeout`. The wait is for the timer, which the
# tool's end cuts short, since a tool that is stuck in the kernel outlives its kill.
tool() {
    tool_path=$(path_of "$1") || return 127
    if [ "$1" = nexutil ]; then limit_s=$NEXUTIL_LIMIT_S; else limit_s=$TOOL_LIMIT_S; fi
    shift
    "$SLEEP" "$limit_s" >/dev/null 2>&1 &
    timer_pid=$!
    (
        "$tool_path" "$@" </dev/null &
        tool_pid=$!
        trap 'kill -9 "$tool_pid"; exit' TERM
        wait "$tool_pid"
        exit_code=$?
        kill -9 "$timer_pid"
        exit "$exit_code"
    ) &
    runner_pid=$!
    if wait "$timer_pid" 2>/dev/null; then
        kill "$runner_pid"
        return "$TIMED_OUT"
    fi
    wait "$runner_pid"
}

# For steps that are judged afterwards. Standard output must stay clean, as it carries the capture.
quietly() {
    tool "$@" >/dev/null 2>&1
}

# driver_step TOOL ARGUMENTS: for a step whose failure no reading back could explain.
driver_step() {
    [ -w "${LOCK%/*}" ] || fail driver_failed "only root may reload the radio's driver" "Run start as root."
    # Into a file, since a stuck tool would hold a pipe open.
    tool "$@" >"$LOCK.said" 2>&1 && return
    [ $? != "$TIMED_OUT" ] || echo "$1 did not end within $TOOL_LIMIT_S s" >"$LOCK.said"
    said=$(awk 'NR == 1 { sub(/\.$/, ""); print }' "$LOCK.said")
    case $said in *"invalid module format"* | *"unknown symbol"*)
        fail stock_firmware "the kernel refuses the patched module ($said)" \
            "Use a module built for this device's release. A restart brings the stock module back." ;;
    esac
    fail driver_failed "the radio's driver cannot be reloaded ($said)" "Restart the receiver."
}

# After a power cut, the boot script and the box both come to load the driver. A router has no `flock`.
lock_radio() {
    [ -w "${LOCK%/*}" ] || return 0 # whoever may not write there may not load a driver either
    waited_s=0
    until (set -C && echo $$ >"$LOCK") 2>/dev/null; do
        holder=$(cat "$LOCK" 2>/dev/null)
        # Of those who find the holder dead, only the one that makes the folder removes its lock.
        if [ -n "$holder" ] && ! kill -0 "$holder" 2>/dev/null && mkdir "$LOCK.$holder" 2>/dev/null; then
            [ "$(cat "$LOCK" 2>/dev/null)" != "$holder" ] || rm -f "$LOCK"
            rmdir "$LOCK.$holder"
            continue
        fi
        [ "$waited_s" -lt "$LOCK_LIMIT_S" ] ||
            fail busy "process $holder has been at the radio for $LOCK_LIMIT_S s" "Restart the receiver."
        "$SLEEP" 1
        waited_s=$((waited_s + 1))
    done
    trap unlock_radio EXIT
}

unlock_radio() {
    [ "$(cat "$LOCK" 2>/dev/null)" != $$ ] || rm -f "$LOCK"
}

# write_file PATH TEXT: a power cut leaves the old file or the new one, and flash is not worn by a second run.
write_file() {
    [ -f "$1" ] && [ "$(cat "$1")" = "$2" ] && return
    if ! { mkdir -p "${1%/*}" && printf '%s\n' "$2" >"$1.new" && chmod "${3:-644}" "$1.new" && quietly sync &&
        mv "$1.new" "$1"; }; then
        fail cannot_write "$1 cannot be written" "Run this as root, and check the free space."
    fi
    changed=changed
}

usage() {
    fail usage "$1" "Run: $0 start|status|stop|uninstall [--interface NAME] [--country CC] [--chanspec HEX \
--parameters BASE64 --stop-parameters BASE64]. 'edge extraction RECEIVER' prints the whole line."
}

read_options() {
    interface=$DEFAULT_INTERFACE country='' chanspec='' parameters='' stop_parameters=''
    # shellcheck source=/dev/null
    [ ! -f "$SETTINGS" ] || . "$SETTINGS"
    while [ $# -gt 0 ]; do
        case ${2:-} in '' | -* | *[!A-Za-z0-9+/=._-]*) usage "$1 needs one plain word after it" ;; esac
        case $1 in
            --interface) interface=$2 ;;
            --country) country=$2 ;;
            --chanspec) chanspec=$2 ;;
            --parameters) parameters=$2 ;;
            --stop-parameters) stop_parameters=$2 ;;
            *) usage "$1 is not an option" ;;
        esac
        shift 2
    done
    case $interface in mon[0-9]*)
        fail monitor_interface "CSI never arrives on $interface" "Name the radio's own interface, $DEFAULT_INTERFACE." ;;
    esac
}

require_files() {
    for file in $(required_files); do
        case $file in
            /*) [ -s "$ROOT$file" ] ;;
            *) path_of "$file" >/dev/null ;;
        esac || fail missing_file "$file is not on the receiver, or cannot be run" \
            "Copy it there (tools need chmod +x); docs/receivers.md says where it goes."
    done
}

# The kernel's log counts only since the firmware was last loaded.
firmware_crashed() {
    tool dmesg 2>/dev/null | awk '
        /firmware trap in dongle|(brcmf|dhd).*-110/ { crashed = 1 }
        /TRAP occurred|FW trap has happened|trap detected/ { crashed = 1 }
        /nexmon.org\/csi|Firmware: BCM/ { crashed = 0 }
        END { exit !crashed }'
}

radio_blocked() {
    for switch in "$ROOT/sys/class/net/$interface"/phy80211/rfkill*/state; do
        [ -f "$switch" ] && [ "$(cat "$switch")" != 1 ] && return
    done
    return 1
}

# Sets $problem to a failure's name, or to nothing when the radio collects on the wanted channel.
read_back() {
    if radio_blocked; then
        problem=rf_kill
    elif firmware_crashed; then
        problem=crashed
    else
        ask_radio
    fi
}

ask_radio() {
    collecting=''
    tuned=$(tool nexutil "-I$interface" -k 2>&1)
    # 0x6863 is the request's own first two letters: nothing answered.
    case $tuned in
        *"chanspec: 0x6863"*) problem=no_answer && return ;;
        *"chanspec: 0x"*) ;;
        *) problem=no_answer && return ;;
    esac
    collecting=$(tool nexutil "-I$interface" -g501 -l4 2>&1)
    case $tuned/$collecting in
        */*error*) problem=stock_firmware ;;
        *"chanspec: $chanspec"*"0x000000: 01"*) problem= ;;
        *"0x000000: 01"*) problem=wrong_channel ;;
        *"0x000000: "*) problem=not_collecting ;;
        *) problem=stock_firmware ;;
    esac
}

fail_on_problem() {
    case $problem in
        no_answer) fail no_answer "the radio does not answer on $interface" \
            "Check the interface's name, then restart the receiver." ;;
        stock_firmware) fail stock_firmware "the radio on $interface runs firmware that has no CSI extractor" \
            "Run start; if this stays, check that the patched firmware fits this device's release." ;;
        wrong_channel) fail wrong_channel "the radio reports '${tuned##*chanspec: }' instead of chanspec $chanspec" \
            "Run start with a --country that allows the channel, and stop any program that retunes the radio." ;;
        not_collecting) fail not_collecting "the radio on $interface is not extracting CSI" "Run start." ;;
        crashed) fail crashed "the radio's firmware has crashed" \
            "Run start, which reloads the driver; if this stays, restart the receiver." ;;
        rf_kill) fail rf_kill "the radio is blocked by RF-kill" \
            "Set the WiFi country (start --country CC, or raspi-config)." ;;
    esac
}

tune() {
    quietly nexutil "-I$interface" -s500 -b -l34 "-v$parameters"
    set_monitor 1
    read_back
}

arm() {
    if [ -z "$chanspec" ] || [ -z "$parameters" ] || [ -z "$stop_parameters" ]; then
        usage "the channel and the extraction parameters are not given"
    fi
    require_files
    if managed_over_wifi; then
        fail managed_over_wifi "this receiver is managed over its own WiFi, which collecting would cut" \
            "Connect it, and the computer that manages it, by cable and use its wired address."
    fi
    prepare_radio
    read_back
    case $problem in no_answer | stock_firmware | crashed)
        load_driver
        prepare_radio
        read_back ;;
    esac
    case $problem in '' | not_collecting | wrong_channel) tune ;; esac
    fail_on_problem
}

start() {
    wanted="interface='$interface' country='$country' chanspec='$chanspec'
parameters='$parameters' stop_parameters='$stop_parameters'"
    lock_radio
    if [ "$(cat "$SETTINGS" 2>/dev/null)" != "$wanted" ] || { read_back && [ -n "$problem" ]; }; then
        arm
        changed=changed
    fi
    write_file "$SETTINGS" "$wanted"
    add_boot_hook
    echo "$changed: collecting on $interface, chanspec $chanspec"
}

status() {
    require_files
    read_back
    fail_on_problem
    echo "collecting on $interface, ${tuned##*chanspec: }"
}

stop() {
    lock_radio
    remove_boot_hook
    ask_radio
    case $collecting in *"0x000000: 01"*)
        [ -n "$stop_parameters" ] || usage "the parameters that stop extraction are not given"
        quietly nexutil "-I$interface" -s500 -b -l34 "-v$stop_parameters"
        set_monitor 0
        changed=changed
        ask_radio ;;
    esac
    case $collecting in *"0x000000: 01"*)
        fail still_collecting "the radio on $interface goes on extracting CSI" "Restart the receiver." ;;
    esac
}

check() {
    read_back
    [ -z "$problem" ] || return 0
    # Out of monitor mode, a radio that says it collects hears nothing.
    case $(tool nexutil "-I$interface" -m 2>&1) in "monitor: 0") set_monitor 1 ;; esac
}

# For `edge capture`: the capture goes to standard output for as long as standard input stays open. Each line read
# there is "check" or "arm PARAMETERS", and is answered with "ok" on standard error or with a failure.
stream() {
    lock_radio
    arm
    unlock_radio
    # Without immediate mode, libpcap holds packets back for up to a second.
    case $(tool tcpdump -h 2>&1) in *immediate-mode*) set -- --immediate-mode ;; esac
    "$(path_of tcpdump)" "$@" -i "$interface" -s 2048 -U -w - dst port 5500 </dev/null &
    tcpdump_pid=$!
    trap 'kill "$tcpdump_pid" 2>/dev/null' EXIT
    trap 'exit 1' HUP INT PIPE TERM
    echo ok >&2
    while read -r request parameters; do
        if [ "$request" = arm ]; then tune; else check; fi
        fail_on_problem
        kill -0 "$tcpdump_pid" 2>/dev/null ||
            fail tcpdump_failed "tcpdump stopped on $interface" "Run it by hand on the receiver to see why."
        echo ok >&2
    done
}

main() {
    [ $# -gt 0 ] || usage "no command is given"
    SLEEP=$(path_of sleep) || SLEEP="sleep"
    action=$1
    shift
    read_options "$@"
    case $action in
        start) start ;;
        status) status ;;
        stream) stream ;;
        stop)
            stop
            echo "$changed: stopped"
            ;;
        uninstall)
            stop
            restore_stock
            [ ! -f "$SETTINGS" ] || { rm -f "$SETTINGS" && changed=changed; }
            echo "$changed: uninstalled; the stock firmware runs from the next restart at the latest"
            ;;
        *) usage "$action is not a command" ;;
    esac
}
