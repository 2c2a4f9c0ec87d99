"""What the playbooks ask of the product, on the workstation and on the box. See docs/provisioning.md."""
