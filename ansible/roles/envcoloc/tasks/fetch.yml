- name: See what was fetched before
  ansible.builtin.import_tasks: ask.yml
  vars:
    envcoloc_question: [fetched, "{{ envcoloc_site_dir }}"]

# The login user's own file, since fetching as root would take it all through memory. /tmp may be memory too.
- name: Make room for the archive on the box
  ansible.builtin.tempfile:
    state: directory
    path: /var/tmp
    prefix: envcoloc-
  register: envcoloc_outgoing
  changed_when: false

- name: Fetch what has changed
  vars:
    envcoloc_archive: "{{ envcoloc_site_dir }}/.fetched.zip"
  block:
    - name: Pack the surveys
      ansible.builtin.shell:
        cmd: umask 022 && set -C && /usr/local/bin/edge provision pack >surveys.zip
        chdir: "{{ envcoloc_outgoing.path }}"
        stdin: "{{ envcoloc_answer.stdout }}"
      become: true
      changed_when: false

    - name: Fetch the archive
      ansible.builtin.fetch:
        src: "{{ envcoloc_outgoing.path }}/surveys.zip"
        dest: "{{ envcoloc_archive }}"
        flat: true
      become: false
      changed_when: false

    - name: Unpack it into the site's folder
      ansible.builtin.import_tasks: ask.yml
      vars:
        envcoloc_question: [unpack, "{{ envcoloc_archive }}", "{{ envcoloc_site_dir }}"]
  always:
    - name: Remove the archive from the box
      ansible.builtin.file:
        path: "{{ envcoloc_outgoing.path }}"
        state: absent
      changed_when: false

    - name: Remove the archive from the workstation
      ansible.builtin.file:
        path: "{{ envcoloc_archive }}"
        state: absent
      delegate_to: localhost
      become: false
      changed_when: false
