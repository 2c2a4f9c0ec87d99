- name: Install or update each site
  hosts: edge_boxes
  gather_facts: false
  become: true
  force_handlers: true
  tasks:
    - name: Check the site and your files
      ansible.builtin.import_role:
        name: envcoloc
      tags: [always]

    - name: Set up the edge box
      ansible.builtin.import_role:
        name: edge_box
      tags: [box]

    - name: Set up its broker
      ansible.builtin.import_role:
        name: mosquitto
      when: envcoloc_mosquitto | bool
      tags: [box]

    - name: Read the box's public ssh key
      ansible.builtin.slurp:
        src: /etc/envcoloc/ssh_key.pub
      register: envcoloc_public_key

    - name: Set up its receivers
      ansible.builtin.import_role:
        name: envcoloc
        tasks_from: receivers
      vars:
        envcoloc_receivers: "{{ envcoloc_plan.receivers }}"
        envcoloc_receiver_tasks: main

    - name: Start capturing and locating
      ansible.builtin.import_role:
        name: edge_box
        tasks_from: start
      tags: [box]
