#!/bin/sh
# boot.sh FOLDER PYTHON_PREFIX, as process 1 of new namespaces: starts systemd on the scratch root FOLDER/root.
# Only Python and /usr come from this machine, the latter under an overlay that takes every write. The kernel's
# settings are read-only.
set -eu
root=$1/root
mount --bind "$root" "$root"
cd "$root"
mount -t overlay overlay -o "lowerdir=/usr,upperdir=$1/usr,workdir=$1/work" usr
mount --bind "$1/local" usr/local
mount --bind -o ro "$2" opt/python
find opt/python/lib -maxdepth 1 -name 'libpython3*.so*' -exec ln -sf '/{}' usr/lib \;

# Nothing starts but what the scratch root's own /etc enables.
for folder in usr/lib/systemd/system/*.wants usr/lib/systemd/system-generators; do
    mount -t tmpfs -o ro tmpfs "$folder"
done

mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do
    touch "dev/$device"
    mount --bind "/dev/$device" "dev/$device"
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666,gid=5 devpts dev/pts
ln -s pts/ptmx dev/ptmx
mount -t tmpfs -o mode=755 tmpfs run
if [ -d "$1/radio" ]; then
    mkdir run/radio
    mount --bind "$1/radio/run/radio" run/radio
    mount --bind "$1/radio/faults" faults
fi

pivot_root . mnt
umount -l /mnt
mount --make-rshared /
exec env -i container=test setpriv --bounding-set -sys_time,-sys_module,-sys_boot,-sys_rawio,-mknod,-syslog \
    /usr/lib/systemd/systemd --unit=multi-user.target
