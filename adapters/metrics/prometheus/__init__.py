"""Metrics from Prometheus, Thanos, Mimir or VictoriaMetrics. `source.py` shows the whole read."""

from adapters.metrics.prometheus.source import Prometheus

__all__ = ["Prometheus"]
