# Sets pi_receiver_firmware to the files that the playbook puts on this Pi, and may take away.
- name: Ask whether Nexmon is on the Pi already
  ansible.builtin.raw: "{{ envcoloc_receiver.script }} has-own-nexmon"
  register: pi_receiver_own_nexmon
  check_mode: false
  changed_when: false
  failed_when: false

- name: List the firmware and tools to bring
  ansible.builtin.set_fact:
    pi_receiver_firmware: >-
      {{ ['/lib/firmware/nexmon/brcmfmac43455-sdio.bin', '/usr/local/bin/nexutil']
         if pi_receiver_own_nexmon.rc != 0 and (envcoloc_files_dir ~ '/pi/nexutil') is file else [] }}
