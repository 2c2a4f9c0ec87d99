- name: Find the box's Python
  ansible.builtin.import_tasks: python.yml

- name: Make the virtual environment
  ansible.builtin.shell: >-
    umask 022 && {{ edge_box_python.stdout | quote }} -m venv --clear {{ edge_box_venv }} && mkdir {{ edge_box_venv }}/wheels
  changed_when: true

- name: Copy the lock
  ansible.builtin.copy:
    src: "{{ envcoloc_lock_file }}"
    dest: "{{ edge_box_venv }}/appliance.lock"
    mode: "0644"

# As one file, since each copy costs about a second.
- name: Copy the wheels
  vars:
    edge_box_archive: "{{ envcoloc_files_dir }}/.{{ envcoloc_key_label }}.tar"
  block:
    - name: Pack the wheels
      ansible.builtin.command: # noqa: command-instead-of-module
        argv:
          - tar
          - -cf
          - "{{ edge_box_archive }}"
          - -C
          - "{{ envcoloc_files_dir }}/wheels"
          - "{{ '.' if envcoloc_offline | bool else envcoloc_plan.wheel }}"
      delegate_to: localhost
      become: false
      changed_when: false

    - name: Unpack them on the box
      ansible.builtin.unarchive:
        src: "{{ edge_box_archive }}"
        dest: "{{ edge_box_venv }}/wheels"
        extra_opts: [--no-same-owner, --no-overwrite-dir]
  always:
    - name: Remove the archive
      ansible.builtin.file:
        path: "{{ edge_box_archive }}"
        state: absent
      delegate_to: localhost
      become: false
      changed_when: false

# The usual index would bring gigabytes of CUDA with it.
- name: Install the CPU build of torch
  ansible.builtin.shell:
    cmd: >-
      umask 022 && bin/pip install --quiet --no-cache-dir --no-deps -c appliance.lock
      --index-url {{ envcoloc_torch_index | quote }} torch
    chdir: "{{ edge_box_venv }}"
  changed_when: true
  when: envcoloc_extras | length > 0 and not envcoloc_offline | bool

# `warm` proves that the release loads, and compiles only the modules that the box uses.
- name: Install the wheel and the locked versions
  ansible.builtin.shell:
    cmd: >-
      umask 022 && bin/pip install --quiet --no-cache-dir --disable-pip-version-check --only-binary=:all:
      {{ '' if envcoloc_extras else '--no-compile' }}
      -c appliance.lock --find-links wheels {{ '--no-index' if envcoloc_offline | bool else '' }}
      wheels/{{ envcoloc_plan.wheel | quote }}{{ ('[' ~ envcoloc_extras | join(',') ~ ']') | quote if envcoloc_extras else '' }}
      && bin/edge provision warm
      && rm -r wheels && sync -f . && touch complete
    chdir: "{{ edge_box_venv }}"
  changed_when: true
