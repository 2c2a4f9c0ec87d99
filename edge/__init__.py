"""The edge box: from Nexmon captures to published positions."""
