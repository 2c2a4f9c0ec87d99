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

- name: Let subscribers only read
  ansible.builtin.template:
    src: envcoloc.acl.j2
    dest: /etc/mosquitto/envcoloc.acl
    owner: mosquitto
    group: mosquitto
    mode: "0600"
  notify: Restart Mosquitto

# As root, so that the locator's user cannot pose as the broker.
- name: Make the broker's certificate
  ansible.builtin.command:
    argv: >-
      {{ ['/opt/envcoloc/current/bin/edge', 'provision', 'certificate', '/etc/envcoloc/mosquitto-tls']
         + envcoloc_mosquitto_names + [envcoloc_mosquitto_listen] | difference(['0.0.0.0', '::']) }}
  register: mosquitto_certificate
  changed_when: mosquitto_certificate.stdout is match('changed')

- name: Give it to Mosquitto
  ansible.builtin.copy:
    src: /etc/envcoloc/mosquitto-tls/server.pem
    remote_src: true
    dest: /etc/mosquitto/envcoloc.pem
    owner: mosquitto
    group: mosquitto
    mode: "0400"
  notify: Restart Mosquitto

- name: Fetch its authority, for subscribers to trust
  ansible.builtin.fetch:
    src: /etc/envcoloc/mosquitto-tls/authority.crt
    dest: "{{ envcoloc_secrets_dir }}/mqtt-authority.crt"
    flat: true

- name: Write a login for mosquitto_sub on the workstation
  ansible.builtin.template:
    src: mosquitto_sub.j2
    dest: "{{ envcoloc_secrets_dir }}/mosquitto_sub"
    mode: "0600"
  delegate_to: localhost
  become: false
  no_log: true
  when: envcoloc_subscribers | length > 0

- name: Have Mosquitto wait for an address that comes late
  ansible.builtin.copy:
    src: keep-trying.conf
    dest: /etc/systemd/system/mosquitto.service.d/
    mode: "0644"
    directory_mode: "0755"
  notify: Restart Mosquitto

- name: Admit only those logins, and from the network only over TLS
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
