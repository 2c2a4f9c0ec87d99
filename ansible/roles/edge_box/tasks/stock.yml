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
