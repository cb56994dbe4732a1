import pytest

from catalog.search import Index
from catalog.text.words import terms


@pytest.mark.parametrize("spelling", ["InvoiceLine", "invoice_line", "INVOICE_LINES", "the invoice lines"])
def test_identifiers_and_prose_meet(spelling):
    assert terms(spelling) == terms("invoice line")


def test_korean_matches_across_particles_and_spacing():
    index = Index({"orders": "고객 주문 내역", "stock": "창고 재고"})
    assert [hit.item for hit in index.search("주문내역을 보여줘")] == ["orders"]


def test_a_word_in_every_document_still_scores_and_an_empty_index_finds_nothing():
    assert {hit.item for hit in Index({1: "sales", 2: "sales tax"}).search("sales") if hit.bm25 > 0} == {1, 2}
    assert Index({}).search("sales") == Index({1: ""}).search("sales") == []
