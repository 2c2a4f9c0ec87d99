- name: Install the radio's tools on the Pi
  ansible.builtin.import_role:
    name: envcoloc
    tasks_from: packages
  vars:
    envcoloc_packages:
      iproute2: command -v ip
      iw: command -v iw
      rfkill: command -v rfkill
      tcpdump: command -v tcpdump

- name: Make the Pi's folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    owner: root
    mode: "0755"
  loop: [/lib/firmware/nexmon, /usr/local/lib/envcoloc]

- name: Copy the firmware, nexutil and the scripts to the Pi
  ansible.builtin.copy:
    src: "{{ item.src }}"
    dest: "{{ item.to }}/{{ item.src | basename }}"
    owner: root
    mode: "0755"
  loop:
    - { src: "{{ envcoloc_files_dir }}/pi/brcmfmac43455-sdio.bin", to: /lib/firmware/nexmon }
    - { src: "{{ envcoloc_files_dir }}/pi/nexutil", to: /usr/local/bin }
    - { src: "{{ envcoloc_kit_dir }}/firmware_scripts/common.sh", to: /usr/local/lib/envcoloc }
    - { src: "{{ envcoloc_kit_dir }}/firmware_scripts/pi.sh", to: /usr/local/lib/envcoloc }
    - { src: stream.sh, to: /usr/local/lib/envcoloc }
  loop_control:
    label: "{{ item.src | basename }}"

- name: Start extraction on the Pi
  ansible.builtin.import_role:
    name: envcoloc
    tasks_from: script
  vars:
    envcoloc_script_arguments: "{{ ['start', '--country', envcoloc_country] + envcoloc_receiver.options }}"

- name: Let the Pi's user stream without a password
  ansible.builtin.copy:
    content: "{{ envcoloc_receiver.user }} ALL=(root) NOPASSWD: {{ envcoloc_receiver.script }} stream *\n"
    dest: /etc/sudoers.d/envcoloc
    mode: "0440"
    validate: visudo -cf %s

- name: Let the box's key stream from the Pi, and do nothing else
  ansible.builtin.lineinfile:
    path: ~{{ envcoloc_receiver.user }}/.ssh/authorized_keys
    regexp: " {{ envcoloc_key_label | regex_escape }}$"
    line: >-
      restrict,command="/usr/local/lib/envcoloc/stream.sh"
      {{ envcoloc_public_key.content | b64decode | trim }} {{ envcoloc_key_label }}
    create: true
    owner: "{{ envcoloc_receiver.user }}"
    mode: "0600"
