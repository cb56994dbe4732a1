from catalog.models import Column, Revision
from fewshot.examples.retrieval import nearest_examples
from governance.access.effective import access_of

# SQL -> whether someone who sees only the north, with no notes and masked addresses, is shown it.
CASES = {
    "SELECT region, COUNT(*) FROM customers GROUP BY 1 ORDER BY 2 LIMIT 5": True,
    "SELECT email FROM customers": True,
    "SELECT strftime('%Y-%m', ordered_on) FROM orders WHERE ordered_on >= '2024-02-01' AND amount > 500": True,
    "SELECT COUNT(*) FROM orders -- region = 'south'": True,
    "SELECT COUNT(*) FROM marker_payroll": False,
    "SELECT id FROM customers ORDER BY audit_note": False,
    "SELECT * FROM customers": False,
    "SELECT id FROM customers WHERE region = 'south'": False,
    "SELECT CASE region WHEN 'south' THEN 1 END FROM customers": False,
    "SELECT id FROM customers WHERE instr(name, 'Bo')": False,
    "SELECT amount FROM orders WHERE customer_id IN (3, 4)": False,
    "SELECT id FROM customers WHERE email > 'm'": False,
}
ACTIVE = "SELECT COUNT(DISTINCT kz_users.GUID) FROM kz_users WHERE BASE_DT = '2026-07-15' AND AU_FLAG = 1"


def nearest(actor, question):
    return nearest_examples(access_of(actor), question)


def test_an_example_shows_no_name_and_no_value_that_its_reader_could_not_see(team, approved):
    for sql, visible in CASES.items():
        approved("zebra crossing", sql)
        assert [("south" in match.sql) for match in nearest(team.mina, "zebra crossing")] == [False] * visible, sql
        assert len(nearest(team.omar, "zebra crossing")) == 1, sql


def test_personal_values_are_redacted_for_everyone(team, approved):
    Column.objects.filter(name="name").update(personal="confirmed", personal_mask="full")
    Revision.bump()
    where = "WHERE name = 'Ada' AND region = 'north' OR email = 'ada@example.com'"
    approved("Where does Ada live?", f"SELECT region FROM customers {where}", note="Ask 010-2345-6789.")
    (match,) = nearest(team.omar, "Where does Bo live?")
    assert (match.question, match.note, match.redacted) == ("Where does [personal] live?", "Ask [phone].", True)
    assert "name = '[personal]' AND region = 'north'" in match.sql
    assert "ada@" not in match.sql


def test_an_example_on_one_game_guides_another_without_revealing_the_first(team, games, approved, client):
    approved("카제나의 활성 이용자 수", ACTIVE, "games", note="Kazena keeps them in kz_users.")
    for reader in (team.luna, team.omar):
        (match,) = nearest(reader, "Moonfall의 활성 이용자 수")
        assert (match.question, match.note) == ("Moonfall의 활성 이용자 수", "Moonfall keeps them in Moon users.")
        assert (match.sql, match.roles) == (ACTIVE.replace("kz_users", '"Moon users"'), {"Moon users": "user_master"})
    assert [match.sql for match in nearest(team.omar, "활성 이용자 수")] == [ACTIVE]
    assert nearest(team.omar, "Oldtown의 활성 이용자 수") == []  # it has no AU_FLAG

    client.force_login(team.luna.user)
    page = client.get(f"/examples/{match.id}").text
    assert ("Moon users" in page, "kz_users" in page, "Kazena" in page, "카제나" in page) == (True, False, False, False)
    assert client.get(f"/examples/{match.id}?entity=kz").status_code == 404
    client.force_login(team.mina.user)
    assert client.get(match.link).status_code == 404


def test_what_is_particular_to_one_game_stays_with_it(team, games, approved):
    def guides(sql, **more):
        approved("Kazena active users", sql, "games", **more)
        return [len(nearest(reader, "Moonfall active users")) for reader in (team.luna, team.omar)]

    assert guides(f"{ACTIVE} AND SERVER = 'eu'") == [0, 1]
    assert guides("SELECT COUNT(*) AS kazena_total FROM kz_users") == [0, 0]
    assert guides(ACTIVE, note="Unlike Oldtown.") == [0, 0]
    assert guides(ACTIVE, portable=False) == [0, 0]
    assert len(nearest(team.omar, "Kazena active users")) == 1
