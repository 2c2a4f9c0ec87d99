# As on a router, nothing here needs Python: see files/setup.sh.
- name: Log in to the Pi
  ansible.builtin.raw: "true"
  changed_when: false

- name: Bring the scripts up to date
  ansible.builtin.import_tasks: scripts.yml

- name: Install the radio's tools on the Pi
  ansible.builtin.raw: /usr/local/lib/envcoloc/setup.sh packages {{ 'offline' if envcoloc_offline | bool else '' }}
  register: pi_receiver_packages
  changed_when: pi_receiver_packages.stdout is search('^changed', multiline=true)

- name: Find out which firmware is the playbook's
  ansible.builtin.import_tasks: firmware.yml

- name: Copy the firmware and nexutil to the Pi
  receiver_copy:
    src: "{{ envcoloc_files_dir }}/pi/{{ item | basename }}"
    dest: "{{ item }}"
  loop: "{{ pi_receiver_firmware }}"

- name: Start extraction on the Pi
  ansible.builtin.import_role:
    name: envcoloc
    tasks_from: script
  vars:
    envcoloc_script_arguments: "{{ ['start', '--country', envcoloc_country] + envcoloc_receiver.options }}"

- name: Let the box's key stream from the Pi, and do nothing else
  ansible.builtin.raw: >-
    /usr/local/lib/envcoloc/setup.sh authorize {{ envcoloc_receiver.user }} {{ envcoloc_key_label }}
    {{ envcoloc_public_key.content | b64decode | trim | quote }}
  register: pi_receiver_key
  changed_when: "'changed' in pi_receiver_key.stdout"

# This Pi is the box, which has Python.
- name: Let the capture read this radio without ssh
  ansible.builtin.copy:
    src: "{{ envcoloc_kit_dir }}/systemd/{{ item | basename }}"
    dest: /etc/systemd/system/{{ item }}
    mode: "0644"
  loop: [envcoloc-receiver.path, envcoloc-capture.service.d/local-receiver.conf]
  when: envcoloc_settings.capture.local_receiver | default('') == envcoloc_receiver.name
  notify: Restart the services
