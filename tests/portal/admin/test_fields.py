import pytest
from django.core.exceptions import ValidationError

from portal.http.fields import AttributesField, NamesField


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("sales, 매출\r\n total sales,,", ["sales", "매출", "total sales"]),
        ('"Korea, Republic of", 15" screen', ["Korea, Republic of", '15" screen']),
        ("", []),
    ],
)
def test_names_are_separated_by_commas_or_lines(typed, names):
    assert NamesField(required=False).clean(typed) == names


def test_attributes_are_read_with_their_types():
    typed = 'region = north\r\n\r\nn=42\nzip = 01234\ncode = "42"\nv = 1.10\nok = true\nmany = a, 2\none = [a]'
    assert AttributesField().clean(typed) == {
        "region": "north",
        "n": 42,
        "zip": "01234",
        "code": "42",
        "v": "1.10",
        "ok": True,
        "many": ["a", 2],
        "one": ["a"],
    }


@pytest.mark.parametrize("typed", ["region", "region =", "a = 1\na = 2"])
def test_a_malformed_attribute_is_an_error(typed):
    with pytest.raises(ValidationError):
        AttributesField().clean(typed)


def test_stored_values_survive_the_form_unchanged():
    texts = ["a, b", " padded ", '"quoted"', "two\nlines", "[x]", "x]", "42", "true", "a = b", "back\\slash", "서울"]
    names = NamesField()
    assert names.clean(names.prepare_value(texts)) == texts
    values = [*texts, "", 9007199254740993, -1.5, 1e20, False, [], ["a"], texts]
    attributes = {f"a{n}": value for n, value in enumerate(values)}
    field = AttributesField()
    assert repr(field.clean(field.prepare_value(attributes))) == repr(attributes)
