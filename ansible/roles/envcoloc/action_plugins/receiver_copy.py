"""Copies a file to a receiver, which may have neither Python nor SFTP: `receiver_copy: {src: FILE, dest: PATH}`."""

import hashlib
import shlex
from pathlib import Path

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    _VALID_ARGS = frozenset(("src", "dest"))

    def run(self, tmp=None, task_vars=None):
        result = super().run(tmp, task_vars)
        content, dest = Path(self._task.args["src"]).read_bytes(), self._task.args["dest"]
        # Asuswrt's BusyBox may lack sha256sum. This sum only tells whether the copy is whole.
        digest = hashlib.md5(content, usedforsecurity=False).hexdigest()
        folder, old, new = (shlex.quote(path) for path in (dest.rpartition("/")[0], dest, f"{dest}.new"))
        changed = digest not in self._low_level_execute_command(f"[ -x {old} ] && md5sum {old}")["stdout"]
        if changed and not self._task.check_mode:
            receive = f"umask 022 && mkdir -p {folder} && cat >{new} && md5sum {new} | grep -q {digest}"
            command = f"{receive} && chmod 755 {new} && sync && mv {new} {old} || {{ rm -f {new}; exit 1; }}"
            copied = self._low_level_execute_command(command, in_data=content)
            if copied["rc"]:
                cause = copied["stderr"].strip() or "it did not arrive whole"
                raise AnsibleActionFail(f"{dest} cannot be written ({cause}). Check for room, and that /jffs is on.")
        return result | {"changed": changed}
