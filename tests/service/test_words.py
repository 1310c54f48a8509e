import json

import pytest

import pppl
from pppl_service import schemas

ROWS = [{"item": 1, "word": "unhappy", "ms": 301.5}, {"item": 1, "word": "cats,", "ms": None}]


def post(client, body):
    return client.post("/v1/words", content=json.dumps(body), headers={"Content-Type": "application/json"})


@pytest.mark.parametrize(
    ("body", "given"),
    [
        ({"rows": ROWS, "group_by": ["item"]}, ROWS),
        ({"texts": ["the cats", "", "a\ud800"]}, ["the cats", "", "a\ud800"]),
    ],
)
def test_the_rows_are_the_librarys(client, bert, body, given):
    answer = post(client, body).json()
    expected = pppl.words(bert, given, group_by=body.get("group_by"))
    assert answer["results"] == [pytest.approx(row, abs=1e-4) for row in expected]
    assert schemas.WordRows(**answer).model_dump(exclude_unset=True) == answer


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({}, 422),
        ({"text": "a", "rows": ROWS}, 422),
        ({"rows": ROWS}, 422),
        ({"rows": ROWS, "group_by": "story"}, 422),
        ({"rows": [{"text": "a", "id": 10**400}]}, 422),
        ({"rows": [{"text": "a", "id": "\ud800"}]}, 422),
        ({"rows": [{"text": "a", "\ud800": 1}]}, 422),
        ({"rows": [{"text": "a " * 200, "notes": "x" * 500_000}]}, 413),
        ({"rows": [{"item": 1, "word": "", str(number): 0} for number in range(5000)], "group_by": "item"}, 413),
        ({"rows": [{"item": number, "word": "a"} for number in range(1001)], "group_by": "item"}, 413),
        ({"text": "the cat " * 100_000}, 413),
    ],
)
def test_a_bad_or_huge_request_is_refused(client, body, status):
    assert post(client, body).status_code == status
