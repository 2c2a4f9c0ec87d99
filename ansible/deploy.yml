- name: Deploy each site's bundle, box by box, and stop at the first that fails
  hosts: edge_boxes
  gather_facts: false
  become: true
  serial: 1
  any_errors_fatal: true
  tasks:
    - name: Deploy the bundle
      ansible.builtin.import_role:
        name: envcoloc
        tasks_from: deploy
