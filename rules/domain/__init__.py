"""The types that pass between the layers: evidence, anomalies, thresholds and the assessment."""
