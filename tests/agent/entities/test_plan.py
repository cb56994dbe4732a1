from agent.entities import plan_scope
from governance.access.effective import access_of

ALL = ["moon", "ember", "tide"]
# The question, its kind, its tasks' targets and its unmatched names.
CASES = [
    ("지난달 매출 알려줘", "NONE", [], []),
    ("what is the revenue of Finance", "NONE", [], []),
    ("이 게임의 AU는?", "NONE", [], []),
    ("달토끼의 2026-07-15 AU", "SINGLE", ["moon"], []),
    ("파도기사단은?", "SINGLE", ["tide"], []),
    ("달토끼어제AU", "SINGLE", ["moon"], []),
    ("달토끼 7월 AU", "SINGLE", ["moon"], []),
    ("달토끼와 관련된 테이블", "SINGLE", ["moon"], []),
    ("달토끼의 인게임 매출", "SINGLE", ["moon"], []),
    ("달토끼의 신규 유저와 복귀 유저 수", "SINGLE", ["moon"], []),
    ("Moon Rabbit 7 day retention", "SINGLE", ["moon"], []),
    ("Hi, moon rabbit's AU?", "SINGLE", ["moon"], []),
    ("Show AU for Emberton and summarise it", "SINGLE", ["ember"], []),
    ("Great, Emberton then", "SINGLE", ["ember"], []),
    ("For Emberton, count users by day", "SINGLE", ["ember"], []),
    ("달토끼랑 불씨마을 비교해줘", "MULTI", ["moon", "ember"], []),
    ("전체 게임의 어제 AU", "ALL", ALL, []),
    ("게임별 AU", "ALL", ALL, []),
    ("Which game has the most users?", "ALL", ALL, []),
    ("AU of all the games except Emberton", "ALL", ["moon", "tide"], []),
    ("달토끼 빼고 모든게임 AU", "ALL", ["ember", "tide"], []),
    ("다락방의 AU", "SINGLE", [], []),
    ("달토끼와 없는게임의 어제 AU", "MULTI", ["moon"], ["없는게임"]),
    ("달토끼와 없는 게임의 어제 AU", "MULTI", ["moon"], ["없는 게임"]),
    ("바람섬, 눈꽃성과 달토끼의 AU", "MULTI", ["moon"], ["바람섬", "눈꽃성"]),
    ("바람섬의 어제 AU", "SINGLE", [], ["바람섬"]),
    ("없는게임의 접속자", "SINGLE", [], ["없는게임"]),
    ("AU for Emberton and Iron Harbor yesterday", "MULTI", ["ember"], ["Iron Harbor"]),
    ("au for emberton and ironharbor yesterday", "MULTI", ["ember"], ["ironharbor"]),
    ("AU for Iron Harbor yesterday", "SINGLE", [], ["Iron Harbor"]),
    ("달토키 접속자", "SINGLE", [], ["달토키"]),
    ("users of Embertown", "SINGLE", [], ["Embertown"]),
    ("달토끼2의 AU", "SINGLE", [], ["달토끼2"]),
    ("달토끼리턴즈의 AU", "SINGLE", [], ["달토끼리턴즈"]),
    ("Emberton 2 AU", "SINGLE", [], ["Emberton 2"]),
    ("Emberton Legends AU", "SINGLE", [], ["Emberton Legends"]),
]


def judged(access, question):
    plan = plan_scope(access, question)
    assert all(task.question == question for task in plan.tasks)
    return question, plan.kind, [task.entity.key for task in plan.tasks], list(plan.unmatched)


def test_a_plan_finds_targets_and_the_names_that_are_none(arcade):
    access = access_of(arcade.ana)
    assert [found for case in CASES if (found := judged(access, case[0])) != case] == []


def test_an_entity_with_no_visible_table_does_not_exist(arcade):
    access = access_of(arcade.ben)
    assert judged(access, "전체 게임의 AU")[1:] == ("ALL", ["moon"], [])
    plan = plan_scope(access, "달토끼와 불씨마을과 다락방의 AU")
    assert [(miss.name, miss.near) for miss in plan.misses] == [("불씨마을", ()), ("다락방", ())]
    assert ([path.name for path in access.sources["arcade"].paths], access.default_path) == (["budget"], None)
