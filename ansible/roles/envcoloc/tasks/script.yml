# Runs a receiver's firmware script, which judges by reading the radio back. `raw` needs no Python there.
- name: Run the firmware script's {{ envcoloc_script_arguments[0] }}
  ansible.builtin.raw: "{{ ([envcoloc_receiver.script] + envcoloc_script_arguments) | map('quote') | join(' ') }}"
  register: envcoloc_script
  changed_when: envcoloc_script.stdout is search('^changed', multiline=true)
  failed_when: false

- name: Stop at a receiver that failed
  ansible.builtin.fail:
    msg: "Receiver {{ envcoloc_receiver.name }}: {{ (envcoloc_script.stdout ~ envcoloc_script.stderr) | trim }}"
  when: envcoloc_script.rc | default(0) != 0
