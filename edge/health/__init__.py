"""The one judgement of each receiver and of the site. MQTT, the page, the metrics and the doctor only display it."""
