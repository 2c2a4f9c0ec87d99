"""Positions, zones and health on MQTT. Import from the modules: reading the settings must not load paho."""
