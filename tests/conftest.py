"""Tests run on an embedded PostgreSQL of their own, whatever the environment or `.env` says."""

from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.fixtures"]

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")
