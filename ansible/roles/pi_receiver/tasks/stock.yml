- name: Look for the scripts on the Pi
  ansible.builtin.stat:
    path: "{{ envcoloc_receiver.script }}"
  register: pi_receiver_script

- name: Select the Pi's stock firmware
  ansible.builtin.import_role:
    name: envcoloc
    tasks_from: script
  vars:
    envcoloc_script_arguments: "{{ ['uninstall'] + envcoloc_receiver.options }}"
  when: pi_receiver_script.stat.exists

- name: Remove the box's key from the Pi
  ansible.builtin.lineinfile:
    path: ~{{ envcoloc_receiver.user }}/.ssh/authorized_keys
    regexp: " {{ envcoloc_key_label | regex_escape }}$"
    state: absent

- name: Remove the files from the Pi
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop:
    - /etc/sudoers.d/envcoloc
    - /lib/firmware/nexmon/brcmfmac43455-sdio.bin
    - /usr/local/bin/nexutil
    - /usr/local/lib/envcoloc
