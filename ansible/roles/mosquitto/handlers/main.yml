- name: Hash the passwords
  ansible.builtin.shell:
    cmd: >-
      install -m 600 /etc/envcoloc/mosquitto-logins envcoloc.new && mosquitto_passwd -U envcoloc.new
      && chown mosquitto: envcoloc.new && sync envcoloc.new && mv envcoloc.new envcoloc.passwords
    chdir: /etc/mosquitto
  changed_when: true

- name: Restart Mosquitto
  ansible.builtin.systemd_service:
    name: mosquitto
    state: restarted
    daemon_reload: true
