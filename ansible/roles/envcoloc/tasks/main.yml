- name: Check the inventory, site.toml and the checksums
  ansible.builtin.import_tasks: ask.yml
  vars:
    envcoloc_question: [plan]
    envcoloc_input:
      site_dir: "{{ envcoloc_site_dir }}"
      files_dir: "{{ envcoloc_files_dir }}"
      lock_file: "{{ envcoloc_lock_file }}"
      known_hosts_file: "{{ envcoloc_known_hosts_file }}"
      country: "{{ envcoloc_country }}"
      sha256: "{{ envcoloc_sha256 }}"
      extras: "{{ envcoloc_extras }}"
      settings: "{{ envcoloc_base_settings | combine(envcoloc_settings, recursive=true) }}"

- name: Keep the plan
  ansible.builtin.set_fact:
    envcoloc_plan: "{{ envcoloc_answer.stdout | from_json }}"
