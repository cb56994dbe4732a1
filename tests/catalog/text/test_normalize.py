import re

import pytest

from catalog.text.normalize import ANY_PARTICLE, COMMON_PARTICLE, PARTICLES, compose, decompose, tidy, unify_particle


def test_a_name_is_stored_composed_with_its_case_and_width():
    assert tidy(f"  {decompose('매출')}\n Ｑ² ") == "매출 Ｑ²"
    assert len(compose(decompose("매출"))) == 2


@pytest.mark.parametrize(
    ("text", "unified"), [("는 얼마", "은 얼마"), ("로", "으로"), ("은", "은"), (" 가", " 가"), ("", "")]
)
def test_only_a_leading_particle_changes_form(text, unified):
    assert unify_particle(text) == unified


def test_the_longest_particle_matches_and_the_common_ones_are_all_listed():
    assert re.match(ANY_PARTICLE, "에서는")[0] == "에서는"
    common = {particle for particle in PARTICLES if re.fullmatch(COMMON_PARTICLE, particle)}
    assert common == {*"은는이가을를의에와과도만로", "에서", "으로", "보다"}
