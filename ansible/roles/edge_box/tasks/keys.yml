# The private keys are made on the box and never leave it. ECDSA, since a router's Dropbear may be too old for Ed25519.
- name: Make the key pairs for ssh and ZeroMQ
  ansible.builtin.command:
    cmd: "{{ item.cmd }}"
    creates: /etc/envcoloc/{{ item.file }}
  loop:
    - { file: ssh_key, cmd: "ssh-keygen -q -t ecdsa -N '' -C '' -f /etc/envcoloc/ssh_key" }
    - { file: capture.key, cmd: /opt/envcoloc/current/bin/edge keys /etc/envcoloc/capture }
    - { file: readers/box.key, cmd: /opt/envcoloc/current/bin/edge keys /etc/envcoloc/readers/box }
  loop_control:
    label: "{{ item.file }}"
  notify: Restart the services

- name: Give each private key to its one user
  ansible.builtin.file:
    path: /etc/envcoloc/{{ item.file }}
    owner: "{{ item.owner }}"
    mode: "0400"
  loop:
    - { file: ssh_key, owner: envcoloc-capture }
    - { file: capture.key_secret, owner: envcoloc-capture }
    - { file: readers/box.key_secret, owner: envcoloc }
  loop_control:
    label: "{{ item.file }}"

- name: Write the broker's password
  ansible.builtin.copy:
    content: "{{ envcoloc_mqtt_password }}\n"
    dest: /etc/envcoloc/mqtt-password
    owner: envcoloc
    mode: "0400"
  no_log: true
  notify: Restart the services
