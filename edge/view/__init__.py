"""The running daemon as its sinks see it: MQTT, the page, the metrics and the doctor."""
