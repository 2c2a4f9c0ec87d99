# Sets edge_box_python.stdout to the interpreter's path. Raspberry Pi OS has an older one, so uv may have to fetch it.
- name: Ask for the box's architecture
  ansible.builtin.command: getconf LONG_BIT
  register: edge_box_bits
  changed_when: false

- name: Refuse a system that cannot run the locator
  ansible.builtin.fail:
    msg: The box needs a 64-bit system, such as Raspberry Pi OS Lite (64-bit).
  when: edge_box_bits.stdout != '64'

- name: Look for Python {{ envcoloc_python_version }}
  ansible.builtin.shell: &find_python >-
    PATH={{ envcoloc_python_dir }}/bin:$PATH python{{ envcoloc_python_version }} -c
    'import ensurepip, os, sys; print(os.path.realpath(sys.executable))'
  register: edge_box_found
  changed_when: false
  failed_when: false

- name: Refuse an offline box without it
  ansible.builtin.fail:
    msg: The box has no python{{ envcoloc_python_version }} with its venv module. Install that there, outside any home folder.
  when: edge_box_found.rc != 0 and envcoloc_offline | bool

- name: Fetch it
  when: edge_box_found.rc != 0
  block:
    - name: Install what uv needs
      ansible.builtin.import_role:
        name: envcoloc
        tasks_from: packages
      vars:
        envcoloc_packages:
          python3-venv: python3 -c 'import ensurepip'

    - name: Fetch Python with uv
      ansible.builtin.shell:
        cmd: >-
          umask 022 && mkdir -p {{ envcoloc_python_dir }} && cd {{ envcoloc_python_dir }}
          && python3 -m venv --clear uv && uv/bin/pip install --quiet --no-cache-dir --only-binary=:all: uv
          && UV_PYTHON_BIN_DIR={{ envcoloc_python_dir }}/bin uv/bin/uv python install --no-cache --compile-bytecode
          --install-dir {{ envcoloc_python_dir }} {{ envcoloc_python_version }} && rm -r uv
      changed_when: true

- name: Ask for its path
  ansible.builtin.shell: *find_python
  register: edge_box_python
  changed_when: false
