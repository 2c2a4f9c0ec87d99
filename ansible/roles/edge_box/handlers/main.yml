# Only those that run: on a new box, the capture waits until the receivers are set up.
- name: Restart the services
  ansible.builtin.shell: >- # noqa: command-instead-of-module
    systemctl daemon-reload &&
    for unit in {{ envcoloc_units | join(' ') }}; do
    ! systemctl --quiet is-active $unit || systemctl restart $unit || exit; done
  changed_when: true
