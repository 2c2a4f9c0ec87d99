"""The edge box: from Nexmon captures to published positions. `edge.api` has the steps for Python programs."""
