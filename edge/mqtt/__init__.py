"""Positions, zones and health on MQTT."""
