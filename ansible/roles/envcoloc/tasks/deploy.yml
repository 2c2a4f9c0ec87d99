- name: Stop if there is no bundle
  ansible.builtin.fail:
    msg: "{{ envcoloc_bundle }}: this file is missing. Make it with `trainer export`, or set envcoloc_bundle."
  when: envcoloc_bundle is not file

- name: Copy the bundle
  ansible.builtin.copy:
    src: "{{ envcoloc_bundle }}"
    dest: /opt/envcoloc/deployed.bundle
    group: envcoloc
    mode: "0640"

# A receiver that was down already is no reason to give up a new model.
- name: See whether the whole chain is healthy now
  ansible.builtin.command: /usr/local/bin/edge doctor
  register: envcoloc_health_before
  changed_when: false
  failed_when: false

- name: Verify and install the bundle
  ansible.builtin.command: /usr/local/bin/edge provision deploy /opt/envcoloc/deployed.bundle
  register: envcoloc_installed
  changed_when: envcoloc_installed.stdout is match('changed')

- name: Keep the model only if the box is healthy with it
  block:
    - name: Check that the locator runs it
      ansible.builtin.command: >-
        /usr/local/bin/edge doctor --model {{ envcoloc_installed.stdout.split() | last }}
        {{ '--only-locator' if envcoloc_health_before.rc != 0 else '' }}
      register: envcoloc_health
      changed_when: false
      until: envcoloc_health.rc == 0
      retries: "{{ envcoloc_health_tries | int - 1 }}"
      delay: 2
  rescue:
    - name: Return to the previous model
      ansible.builtin.command: /usr/local/bin/edge rollback
      register: envcoloc_rollback
      when: envcoloc_installed.stdout is match('changed')
      changed_when: envcoloc_rollback.rc == 0
      failed_when: false

    - name: Stop before the next box
      ansible.builtin.fail:
        msg: |-
          The box is not healthy with this bundle.
          {{ envcoloc_health.stdout }}
          {{ envcoloc_rollback.stdout | default('') }}{{ envcoloc_rollback.stderr | default('') }}
