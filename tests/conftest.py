"""Every test is seeded. Where a test is statistical, its docstring gives the chance that a correct
program would fail it under another seed.
"""

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
