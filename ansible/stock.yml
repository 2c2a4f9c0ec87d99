- name: Return each site's devices to stock, and keep its surveys, models and keys
  hosts: edge_boxes
  gather_facts: false
  become: true
  tasks:
    - name: Read the site
      ansible.builtin.import_role:
        name: envcoloc
        tasks_from: ask
      vars:
        envcoloc_question: [receivers, "{{ envcoloc_site_dir }}"]

    # First, since a running capture would arm the receivers again.
    - name: Remove the services
      ansible.builtin.import_role:
        name: edge_box
        tasks_from: stock

    - name: Restore the receivers
      ansible.builtin.import_role:
        name: envcoloc
        tasks_from: receivers
      vars:
        envcoloc_receivers: "{{ envcoloc_answer.stdout | from_json }}"
        envcoloc_receiver_tasks: stock
