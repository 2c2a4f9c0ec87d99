- name: Look for the scripts on the Pi
  ansible.builtin.raw: ls /usr/local/lib/envcoloc 2>/dev/null || true
  register: pi_receiver_scripts
  check_mode: false
  changed_when: false

- name: Restore the Pi
  when: "'pi.sh' in pi_receiver_scripts.stdout.split()"
  block:
    - name: Bring the scripts up to date
      ansible.builtin.import_tasks: scripts.yml

    - name: Find out which firmware is the playbook's
      ansible.builtin.import_tasks: firmware.yml

    - name: Select the Pi's stock firmware
      ansible.builtin.import_role:
        name: envcoloc
        tasks_from: script
      vars:
        envcoloc_script_arguments: "{{ ['uninstall'] + envcoloc_receiver.options }}"

    - name: Remove the box's key and the files from the Pi
      ansible.builtin.raw: >-
        /usr/local/lib/envcoloc/setup.sh authorize {{ envcoloc_receiver.user }} {{ envcoloc_key_label }}
        && rm -rf /usr/local/lib/envcoloc /etc/systemd/system/envcoloc-receiver.path
        {{ pi_receiver_firmware | join(' ') }} && sync
      changed_when: true
