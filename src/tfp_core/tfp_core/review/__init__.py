"""Reviewing takes and trials. Only `tfp_core.review.page` and what it draws with need NiceGUI."""

from tfp_core.review.library import Library

__all__ = ["Library"]
