# Beside the playbooks in a kit from `edge playbooks`, and one folder up in a checkout.
envcoloc_kit_dir: "{{ playbook_dir if (playbook_dir ~ '/systemd') is directory else playbook_dir | dirname }}"
# As in .python-version. ONNX Runtime has no build for a newer one.
envcoloc_python_version: "3.14"
envcoloc_python_dir: /opt/envcoloc-python
envcoloc_units: [envcoloc-capture.service, envcoloc-locator.service]
envcoloc_key_label: envcoloc@{{ inventory_hostname | regex_replace('[^A-Za-z0-9_.-]', '_') }}

# edge.toml. Empty values are left out.
envcoloc_base_settings:
  mqtt:
    broker: "{{ envcoloc_broker }}"
    user: "{{ envcoloc_mqtt_user if envcoloc_mqtt_password else '' }}"
    password_file: "{{ '/etc/envcoloc/mqtt-password' if envcoloc_mqtt_password else '' }}"
    ca_file: "{{ '/etc/envcoloc/mqtt-ca.pem' if envcoloc_mqtt_ca_file else '' }}"
  web:
    listen: "{{ envcoloc_web_listen }}"
    # The locator makes it, and no playbook knows it, so none can bring back one that was revoked.
    token_file: /var/lib/envcoloc/web-token
  capture:
    ping_rate_hz: "{{ envcoloc_ping_rate_hz }}"
    ping_network: "{{ envcoloc_ping_network }}"
    ssh_key_file: /etc/envcoloc/ssh_key
    ssh_config_file: /etc/envcoloc/ssh_config
    known_hosts_file: /etc/envcoloc/known_hosts
    secret_key_file: /etc/envcoloc/capture.key_secret
    allowed_keys_dir: /etc/envcoloc/readers
    reader_key_file: /etc/envcoloc/readers/box.key_secret
    sources:
      - endpoint: tcp://127.0.0.1:8471
        public_key_file: /etc/envcoloc/capture.key
