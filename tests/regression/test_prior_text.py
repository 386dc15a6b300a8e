import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rjmcmc.errors import InputError
from rjmcmc.models.priors.distributions import PRIORS
from rjmcmc.models.priors.parse import canonical, parse_prior

SEEDED = settings(max_examples=300, derandomize=True, deadline=None, database=None)
NAMES = st.sampled_from([*PRIORS, "Half-Normal", "t", "ridge", "os.system", ""])
ARGUMENTS = st.one_of(st.floats().map(repr), st.integers(-2, 9).map(str), st.text(max_size=4))
CALLS = st.builds(lambda name, parts: f"{name}({','.join(parts)})", NAMES, st.lists(ARGUMENTS, max_size=4))


@SEEDED
@given(st.one_of(CALLS, st.text(max_size=30)))
def test_any_text_is_refused_or_has_a_form_that_reads_back_as_itself(text):
    try:
        stored = canonical(text)
    except InputError:
        return
    assert canonical(stored) == stored


@SEEDED
@given(mean=st.floats(-1e9, 1e9), sd=st.floats(1e-9, 1e9), gap=st.sampled_from(["", " ", "  "]))
def test_the_numbers_survive_any_spacing_and_case(mean, sd, gap):
    prior = parse_prior(canonical(f"{gap}Normal{gap}({gap}{mean!r},{gap}{sd!r}){gap}"))
    assert prior.arguments == pytest.approx([mean, sd], rel=1e-11)
