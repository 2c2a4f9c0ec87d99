- name: Install Mosquitto
  ansible.builtin.import_role:
    name: envcoloc
    tasks_from: packages
  vars:
    envcoloc_packages:
      mosquitto: command -v mosquitto

# Hashes are salted anew each time, so a change is told by this plain copy, which only root can read.
- name: Write the logins
  ansible.builtin.template:
    src: logins.j2
    dest: /etc/envcoloc/mosquitto-logins
    mode: "0600"
  no_log: true
  notify:
    - Hash the passwords
    - Restart Mosquitto

- name: Admit only those
  ansible.builtin.template:
    src: envcoloc.conf.j2
    dest: /etc/mosquitto/conf.d/envcoloc.conf
    mode: "0644"
  notify:
    - Hash the passwords
    - Restart Mosquitto

- name: Apply the broker's settings
  ansible.builtin.meta: flush_handlers

- name: Start Mosquitto, now and at boot
  ansible.builtin.systemd_service:
    name: mosquitto
    state: started
    enabled: true
