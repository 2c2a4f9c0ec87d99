- name: Start the services, now and at boot
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    state: started
    enabled: true
  loop: "{{ envcoloc_units }}"

# The sync is for an installer who pulls the plug as soon as the playbook ends.
- name: Remove earlier releases
  ansible.builtin.shell: >-
    find /opt/envcoloc -mindepth 1 -maxdepth 1 -type d ! -name {{ envcoloc_plan.release }} -print -exec rm -r {} +
    && sync -f /etc
  register: edge_box_removed
  changed_when: edge_box_removed.stdout | length > 0
