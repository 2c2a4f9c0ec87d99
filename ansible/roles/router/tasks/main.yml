# One error for a router that is off, and not one for each file.
- name: Log in to the router
  ansible.builtin.raw: "true"
  changed_when: false

- name: Copy the firmware, the tools and the scripts to the router
  receiver_copy:
    src: "{{ item.src }}"
    dest: "{{ item.to }}/{{ item.src | basename }}"
  loop:
    - { src: "{{ envcoloc_files_dir }}/router/dhd.ko", to: /jffs }
    - { src: "{{ envcoloc_files_dir }}/router/nexutil", to: /jffs }
    - { src: "{{ envcoloc_files_dir }}/router/tcpdump", to: /jffs }
    - { src: "{{ envcoloc_kit_dir }}/firmware_scripts/common.sh", to: /jffs/envcoloc }
    - { src: "{{ envcoloc_kit_dir }}/firmware_scripts/router.sh", to: /jffs/envcoloc }
    - { src: "{{ role_path }}/files/authorize.sh", to: /jffs/envcoloc }
  loop_control:
    label: "{{ item.src | basename }}"

- name: Start extraction on the router
  ansible.builtin.import_role:
    name: envcoloc
    tasks_from: script
  vars:
    envcoloc_script_arguments: "{{ ['start', '--country', envcoloc_country] + envcoloc_receiver.options }}"

- name: Let the box log in to the router
  ansible.builtin.raw: >-
    /jffs/envcoloc/authorize.sh {{ envcoloc_key_label }} {{ envcoloc_public_key.content | b64decode | trim | quote }}
  register: router_key
  changed_when: "'changed' in router_key.stdout"
