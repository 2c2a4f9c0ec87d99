# One host for each site's edge box. Its receivers are in sites/<host>/site.toml.
# docs/provisioning.md lists every variable.
all:
  vars:
    envcoloc_country: "" # where the site is, such as "DE"
    # What sha256sum printed where you built the files that are now under files/.
    envcoloc_sha256:
      router/dhd.ko: ""
      router/nexutil: ""
      router/tcpdump: ""
      # pi/brcmfmac43455-sdio.bin: ""
      # pi/nexutil: ""

edge_boxes:
  hosts:
    flat:
      ansible_host: 192.168.1.20
      ansible_user: installer
      envcoloc_ping_network: 192.168.1.0/24 # where the phones get their addresses
      envcoloc_web_listen: 0.0.0.0 # so that a phone can open the page, over TLS and with its token
      envcoloc_mosquitto: true # a broker on the box, with TLS on port 8883
      # Or, for a broker that you have already:
      # envcoloc_broker: mqtts://homeassistant.local
      # envcoloc_mqtt_password: "{{ vault_mqtt_password }}"
      # To train on the box itself:
      # envcoloc_extras: [trainer]
