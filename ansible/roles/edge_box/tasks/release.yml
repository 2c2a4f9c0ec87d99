# Each release gets a new virtual environment, and `current` moves only when that works. A failed update changes nothing.
- name: Look for the release
  ansible.builtin.stat:
    path: /opt/envcoloc/{{ envcoloc_plan.release }}/complete
  register: edge_box_release

- name: Build the release
  ansible.builtin.include_tasks: build.yml
  when: not edge_box_release.stat.exists
  vars:
    edge_box_venv: /opt/envcoloc/{{ envcoloc_plan.release }}

- name: Make it the current one
  ansible.builtin.file:
    src: "{{ envcoloc_plan.release }}"
    dest: /opt/envcoloc/current
    state: link
    follow: false
  notify: Restart the services

- name: Install the commands
  ansible.builtin.copy:
    src: command.sh
    dest: /usr/local/bin/{{ item }}
    mode: "0755"
  loop: "{{ ['edge'] + envcoloc_extras | intersect(['trainer']) }}"
