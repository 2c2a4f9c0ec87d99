- name: Reload the units
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    daemon_reload: true
  loop: "{{ envcoloc_units }}"
  register: edge_box_services
  listen: Restart the services

# On a new box, the capture waits until the receivers are set up.
- name: Restart those that were started
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    state: restarted
  loop: "{{ edge_box_services.results | rejectattr('status.ActiveState', 'eq', 'inactive') | map(attribute='item') }}"
  listen: Restart the services
