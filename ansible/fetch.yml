- name: Fetch each site's surveys and site.toml, for the trainer
  hosts: edge_boxes
  gather_facts: false
  tasks:
    - name: Fetch the surveys
      ansible.builtin.import_role:
        name: envcoloc
        tasks_from: fetch
