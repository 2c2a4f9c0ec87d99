# Runs `edge provision QUESTION` on the workstation, and leaves its result in envcoloc_answer.
- name: Run on the workstation, edge provision {{ envcoloc_question[0] }}
  ansible.builtin.command:
    argv: "{{ [envcoloc_edge_command, 'provision'] + envcoloc_question }}"
    stdin: "{{ envcoloc_input | default({}) | to_json }}"
  delegate_to: localhost
  become: false
  check_mode: false
  register: envcoloc_answer
  changed_when: envcoloc_answer.stdout is match('changed')
  failed_when: false

- name: Stop at a mistake
  ansible.builtin.fail:
    msg: "{{ envcoloc_answer.stderr or 'Install envcoloc on this workstation, or set envcoloc_edge_command.' }}"
  when: envcoloc_answer.rc != 0
