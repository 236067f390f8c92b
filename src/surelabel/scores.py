"""Nonconformity scores with their parameters, to pass as ``nonconformity``. Calling one gives the (n, K) scores."""

from surelabel.conformal.scores import APS, HPS, RAPS, SAPS, Custom, ZeroOne

__all__ = ["APS", "HPS", "RAPS", "SAPS", "Custom", "ZeroOne"]
