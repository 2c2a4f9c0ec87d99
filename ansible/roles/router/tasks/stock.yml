- name: Look for the scripts on the router
  ansible.builtin.raw: ls /jffs
  register: router_files
  changed_when: false

- name: Restore the router
  when: "'envcoloc' in router_files.stdout.split()"
  block:
    - name: End extraction on the router
      ansible.builtin.import_role:
        name: envcoloc
        tasks_from: script
      vars:
        envcoloc_script_arguments: "{{ ['uninstall'] + envcoloc_receiver.options }}"

    - name: Remove the box's key and the files from the router
      ansible.builtin.raw: >-
        /jffs/envcoloc/authorize.sh {{ envcoloc_key_label }}
        && rm -rf /jffs/dhd.ko /jffs/nexutil /jffs/tcpdump /jffs/envcoloc && sync
      changed_when: true

    - name: Say what is left to do
      ansible.builtin.debug:
        msg: Restart {{ envcoloc_receiver.name }}, and it serves WiFi again.
