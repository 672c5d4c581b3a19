"""From a service's series to its anomalies. `service.py` runs one test on each signal of each slice."""
