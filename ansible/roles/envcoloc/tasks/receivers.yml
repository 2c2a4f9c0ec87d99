# Receivers are named in site.toml alone. Their tasks are delegated from their box, so that --limit BOX takes them along.
- name: Go to each receiver
  ansible.builtin.include_role:
    name: "{{ 'router' if envcoloc_receiver.kind == 'router' else 'pi_receiver' }}"
    tasks_from: "{{ envcoloc_receiver_tasks }}"
    apply:
      delegate_to: "{{ inventory_hostname }}.{{ envcoloc_receiver.name }}"
      become: "{{ envcoloc_receiver.kind == 'pi' }}"
      # The scripts limit each tool. This is for a receiver whose kernel hangs, and leaves time for apt.
      timeout: 600
      vars:
        ansible_connection: ssh
        ansible_host: "{{ envcoloc_receiver.address }}"
        ansible_port: "{{ envcoloc_receiver.port }}"
        ansible_user: "{{ envcoloc_receiver.user }}"
        # With a terminal, ssh would mangle the bytes of a file and mix errors into the output.
        ansible_ssh_use_tty: false
  loop: "{{ envcoloc_receivers }}"
  loop_control:
    loop_var: envcoloc_receiver
    label: "{{ envcoloc_receiver.name }}"
