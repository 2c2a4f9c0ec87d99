- name: Install the packages that the box needs
  ansible.builtin.import_role:
    name: envcoloc
    tasks_from: packages
  vars:
    envcoloc_packages:
      openssh-client: command -v ssh
      openssl: command -v openssl

- name: Add the locator's user and the capture's
  ansible.builtin.user:
    name: "{{ item.key }}"
    home: "{{ item.value }}"
    system: true
    create_home: false
    shell: /usr/sbin/nologin
  loop: "{{ {'envcoloc': '/var/lib/envcoloc', 'envcoloc-capture': '/nonexistent'} | dict2items }}"
  loop_control:
    label: "{{ item.key }}"

- name: Make the folders
  ansible.builtin.file:
    path: "{{ item.path }}"
    state: directory
    owner: "{{ item.owner | default('root') }}"
    group: "{{ item.owner | default('root') }}"
    mode: "{{ item.mode | default('0755') }}"
  loop:
    - { path: /etc/envcoloc/readers }
    - { path: /var/lib/envcoloc, owner: envcoloc, mode: "0750" }
    - { path: /etc/systemd/system/envcoloc-capture.service.d }
    - { path: /etc/systemd/system/envcoloc-locator.service.d }
  loop_control:
    label: "{{ item.path }}"

- name: Install the release
  ansible.builtin.import_tasks: release.yml

- name: Seed site.toml, or update its channel and receivers
  ansible.builtin.command:
    argv: [/usr/local/bin/edge, provision, seed]
    stdin: "{{ envcoloc_plan.site_toml }}"
    stdin_add_newline: false
  register: edge_box_seed
  changed_when: edge_box_seed.stdout is match('changed')

- name: Make the keys
  ansible.builtin.import_tasks: keys.yml

- name: Write the settings
  ansible.builtin.copy:
    content: "{{ item.value }}"
    dest: /etc/envcoloc/{{ item.key }}
    mode: "0644"
  loop: "{{ edge_box_settings | dict2items | selectattr('value') }}"
  loop_control:
    label: "{{ item.key }}"
  vars:
    edge_box_settings:
      edge.toml: "{{ envcoloc_plan.edge_toml }}"
      known_hosts: "{{ envcoloc_plan.known_hosts }}"
      ssh_config: "# From envcoloc_ssh_config.\n{{ envcoloc_ssh_config }}\n"
      mqtt-ca.pem: "{{ lookup('ansible.builtin.file', envcoloc_mqtt_ca_file) if envcoloc_mqtt_ca_file else '' }}"
  notify: Restart the services

- name: Show each service the other's settings file
  ansible.builtin.file:
    src: "{{ item.src }}"
    dest: "{{ item.dest }}"
    state: link
    follow: false
  loop:
    - { src: /etc/envcoloc/edge.toml, dest: /var/lib/envcoloc/edge.toml }
    - { src: /var/lib/envcoloc/site.toml, dest: /etc/envcoloc/site.toml }
  loop_control:
    label: "{{ item.dest }}"

- name: Install the units
  ansible.builtin.copy:
    src: "{{ envcoloc_kit_dir }}/systemd/{{ item | basename }}"
    dest: /etc/systemd/system/{{ item }}
    mode: "0644"
  loop: "{{ envcoloc_units + envcoloc_units | map('regex_replace', '$', '.d/hardening.conf') | list }}"
  notify: Restart the services

# Now, since an unreachable receiver would end the run with the restart still owed.
- name: Restart what has changed
  ansible.builtin.meta: flush_handlers
