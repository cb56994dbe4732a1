import json

import pytest

from catalog.errors import Invalid
from portal.websocket import consumer
from tests.support.asking import client_of


@pytest.mark.parametrize("text", ["a\0", "a\ud800"], ids=["nul", "half a pair"])
def test_text_that_no_database_holds_is_refused_wherever_it_is_in_json(shop, text):
    client = client_of(shop.mina)
    for body in ({"context": {"page": text}}, {"context": {text: 1}}, {"context": [[text]]}):
        response = client.post("/api/v1/ai/agent/suggestions", json.dumps(body), content_type="application/json")
        assert (response.status_code, response.json()["message"][:9]) == (400, "context: ")
        with pytest.raises(Invalid, match=r"^context: "):
            consumer.parse(json.dumps(body))
    response = client.post("/api/v1/ai/agent/suggestions", json.dumps({text: text}), content_type="application/json")
    assert response.status_code == 400


def test_line_breaks_and_emoji_pass():
    frame = {"message": "a\n\t😀\u200d"}
    assert consumer.parse(json.dumps(frame)) == frame


@pytest.mark.parametrize("address", ["/api/v1/marts?q=%00", "/api/v1/pipelines/a%00", "/incidents?search=%00"])
def test_a_null_character_in_an_address_is_refused(shop, address):
    assert client_of(shop.mina).get(address).status_code == 400


def test_an_id_too_large_for_the_database_is_bad_input(shop):
    assert client_of(shop.mina).get(f"/api/v1/fixes?incident={10**30}").status_code == 400
