# envcoloc_packages maps each Debian package to a command that succeeds if it is there. A device that has them all
# needs neither the internet nor apt's lists.
- name: Look for missing packages
  ansible.builtin.shell: |
    {% for package, probe in envcoloc_packages.items() %}
    {{ probe }} >/dev/null 2>&1 || echo {{ package }}
    {% endfor %}
  register: envcoloc_missing
  check_mode: false
  changed_when: false

- name: Install missing packages
  ansible.builtin.apt:
    name: "{{ envcoloc_missing.stdout_lines }}"
    update_cache: "{{ not envcoloc_offline | bool }}"
  when: envcoloc_missing.stdout_lines | length > 0
