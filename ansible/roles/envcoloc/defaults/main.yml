# Everything that an inventory can set. docs/provisioning.md explains each.
envcoloc_site_dir: "{{ inventory_dir }}/sites/{{ inventory_hostname }}"
envcoloc_files_dir: "{{ inventory_dir }}/files"
envcoloc_secrets_dir: "{{ inventory_dir }}/secrets/{{ inventory_hostname }}"
envcoloc_known_hosts_file: ~/.ssh/known_hosts
envcoloc_edge_command: edge

envcoloc_country: ""
envcoloc_sha256: {}
envcoloc_ssh_config: ""

envcoloc_extras: []
envcoloc_offline: false
envcoloc_lock_file: "{{ playbook_dir }}/appliance.lock"
envcoloc_torch_index: https://download.pytorch.org/whl/cpu

envcoloc_ping_rate_hz: 10
envcoloc_ping_network: ""
envcoloc_web_listen: 127.0.0.1
envcoloc_settings: {}

envcoloc_mosquitto: false
envcoloc_mosquitto_listen: 0.0.0.0
envcoloc_mosquitto_names: ["{{ ansible_host | default(inventory_hostname) }}"]
envcoloc_subscribers: [subscriber]
envcoloc_broker: "{{ 'mqtt://127.0.0.1' if envcoloc_mosquitto | bool else '' }}"
envcoloc_mqtt_user: envcoloc
envcoloc_mqtt_password: >-
  {{ lookup('ansible.builtin.password', envcoloc_secrets_dir ~ '/mqtt/' ~ envcoloc_mqtt_user, length=32,
            chars=['ascii_letters', 'digits']) if envcoloc_mosquitto | bool else '' }}
envcoloc_mqtt_ca_file: ""

envcoloc_bundle: "{{ envcoloc_site_dir }}/site.bundle"
envcoloc_health_tries: 3
