- name: Copy the scripts to the Pi
  receiver_copy:
    src: "{{ item }}"
    dest: /usr/local/lib/envcoloc/{{ item | basename }}
  loop:
    - "{{ envcoloc_kit_dir }}/firmware_scripts/common.sh"
    - "{{ envcoloc_kit_dir }}/firmware_scripts/pi.sh"
    - "{{ role_path }}/files/setup.sh"
    - "{{ role_path }}/files/stream.sh"
  loop_control:
    label: "{{ item | basename }}"
