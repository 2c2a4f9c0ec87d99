- name: Look for the units
  ansible.builtin.find:
    paths: /etc/systemd/system
    patterns: "{{ envcoloc_units }}"
  register: edge_box_units

- name: Stop the services
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    state: stopped
    enabled: false
  loop: "{{ edge_box_units.files | map(attribute='path') | map('basename') }}"

# A broker that is gone for good must not keep the receivers patched, so its error is shown and the run goes on.
- name: Clear the zones that the broker retains
  ansible.builtin.command:
    argv: [/usr/local/bin/edge, provision, withdraw]
    removes: /usr/local/bin/edge
  register: edge_box_withdrawal
  changed_when: edge_box_withdrawal.stdout is match('changed')
  ignore_errors: true

- name: Remove the units and the program
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop:
    - /etc/systemd/system/envcoloc-capture.service
    - /etc/systemd/system/envcoloc-capture.service.d
    - /etc/systemd/system/envcoloc-locator.service
    - /etc/systemd/system/envcoloc-locator.service.d
    - /usr/local/bin/edge
    - /usr/local/bin/trainer
    - /opt/envcoloc
    - "{{ envcoloc_python_dir }}"
