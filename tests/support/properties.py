"""Settings and strategies for property tests, which draw the same examples on every run."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

NAMES = st.from_regex(r"[a-z_é]{1,6}_[a-z0-9]{0,3}", fullmatch=True)
DOTTED = st.lists(NAMES, min_size=1, max_size=3).map(".".join)


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )


def jumbles(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=4), max_size=14).map("".join)
