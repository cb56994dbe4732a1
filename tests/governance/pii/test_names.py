from datetime import timedelta

import pytest
from django.utils import timezone
from stdnum.kr import rrn

from catalog.sql.types import Kind
from governance import gateway
from governance.models import Grant
from governance.pii.column_names import kind_by_name
from governance.sources import services as sources
from governance.sources.sampling import judge
from governance.workbench import pipelines
from governance.workbench.models.jobs import Schedule
from tests.portal.admin.world import column
from tests.support.jobs import run_jobs
from tests.support.shop import sqlite_url

NAMED = {
    "person_name": """actor.first_name customer.LastName t.surname t.fname t.full_name customers.name customer.c_name
        dim_employee.name orders.customer_name sbcustomer.sbcustname Customers.ContactName t.first_name_en t.CUST_NM
        user_profiles.display_name 회원.이름 주문.고객명 t.성명 주문.수령인 고객정보.name t.담당자_이름 t.예금주
        emp.ename t.account_holder t.cardholder t.contact_person t.받는사람 t.주문자 tb_cust_m.nm crew.name""",
    "address": """address.address address.address2 invoice.BillingAddress t.address_line_1 t.street t.ship_addr
        t.homeaddress t.address_billing Addresses.line_1 t.주소 t.상세주소 t.도로명주소 t.배송지 t.house_number""",
    "birth_date": "t.birth_date t.BirthDate t.dob t.date_of_birth t.birthday t.생년월일 t.생일 t.brth_dt",
    "phone": """address.phone t.HomePhone t.phone_number t.mobile_no t.tel t.fax t.전화번호 t.휴대폰 t.연락처 t.phone2
        users.mobile customers.cell 회원.hp t.mbl_no t.phone_e164 t.phone_numbers t.비상연락망""",
    None: """city.city country.country category.name language.name products.name film.title customers.company_name
        customer_segments.name user_roles.name t.file_name t.product_name countries.full_name t.address_id t.ip_address
        t.mac_address t.email_address_type t.address_city t.postal_code t.phone_type t.has_phone t.smartphone
        t.birth_place t.last_update cars.hp t.hotel 상품.이름 t.상품명 t.도시 t.이메일주소 t.고객등급 t.전화_유형
        t.factor_name t.current_name t.temp_name t.설명 reactors.name t.구성 devices.mobile t.saxophone""",
}


@pytest.mark.parametrize("kind", NAMED)
def test_a_column_is_known_by_its_name_and_its_table(kind):
    assert {name: kind_by_name(*name.split("."), Kind.TEXT) for name in NAMED[kind].split()} == dict.fromkeys(
        NAMED[kind].split(), kind
    )


def test_a_columns_type_and_short_comment_count():
    assert kind_by_name("t", "dob", Kind.DATE) == "birth_date"
    assert kind_by_name("t", "phone", Kind.BOOLEAN) is None
    assert kind_by_name("t", "address", Kind.INTEGER) is None
    assert kind_by_name("tb01", "c1", Kind.TEXT, comment="고객명") == "person_name"
    assert kind_by_name("tb01", "nm", Kind.TEXT, table_comment="회원 정보") == "person_name"


RESIDENTS = [f"900101-1234{n:02}{rrn.calc_check_digit(f'9001011234{n:02}')}" for n in range(10)]


@pytest.mark.parametrize(
    ("name", "values", "kinds"),
    [
        ("lot_no", [f"240315-{n:07}" for n in range(50)], set()),
        ("anything", [f"240315-{n:07}" for n in range(50)], set()),
        ("LotNumber", [f"240315-{1000000 + n}" for n in range(50)], set()),
        ("로트번호", ["240315-3000007"], set()),
        ("sku", [f"M{12345600 + n}" for n in range(50)], set()),
        ("sku", [f"010-1234-{n:04}" for n in range(50)], set()),
        ("reference", [f"123-45-{n:05}" for n in range(50)], set()),
        ("reference", [f"4111-1111-1111-{n:04}" for n in range(50)], set()),
        ("reference", ["123-45-1", "900101-1234568"], {"resident_number"}),
        ("serial_no", RESIDENTS, {"resident_number"}),
        ("order_no", ["A-1", "ada@example.com"], {"email"}),
        ("mobile", ["14033335568", "838635286649"], {"phone"}),
        ("mobile", ["0", "1"], set()),
    ],
)
def test_business_codes_are_not_personal(name, values, kinds):
    assert judge(name, values).kinds == kinds


def test_a_plain_user_reads_no_name_address_or_birth_date(world):
    script = """CREATE TABLE staff (first_name TEXT, address TEXT, city TEXT, phone TEXT, dob DATE, lot_no TEXT);
        INSERT INTO staff VALUES ('Mary', '47 Elm Drive', 'Sasebo', '28303384290', '1990-01-01', '240315-0000007')"""
    sqlite_url(world.folder / "shop.db", script)
    sources.sync_source(world.admin, world.shop)
    Grant.objects.create(user=world.user.user, source=world.shop)
    rows = gateway.run_query(world.user, "shop", "SELECT * FROM staff").rows
    assert rows == [["***", "***", "Sasebo", "***", "***", "240315-0000007"]]


def test_every_source_is_rescanned_daily(world):
    assert pipelines.get_pipeline(world.steward, f"pii_scan:{world.shop.pk}").when == "daily 03:00"
    sqlite_url(world.folder / "shop.db", "UPDATE customers SET note = '900101-1234568' WHERE id = 2")
    Schedule.objects.update(next_at=timezone.now() - timedelta(seconds=1))
    pipelines.start_due()
    run_jobs()
    assert column("customers", "note").personal_kinds == ["resident_number"]


def test_a_column_of_placeholders_counts_as_empty():
    assert judge("memo", ["n/a", "-", "없음"]).outcome == "empty"
