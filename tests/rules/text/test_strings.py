import pytest

from rules.text.strings import count_of, cut_to, encodable, first_few


@pytest.mark.parametrize(("items", "expected"), [("", ""), ("ab", "a, b"), ("abcde", "a, b and 3 more")])
def test_a_list_counts_what_it_leaves_out(items, expected):
    assert first_few(list(items), 2) == expected


def test_only_one_is_singular():
    assert [count_of(n, "run") for n in (0, 1, 0.9, 1200)] == ["0 runs", "1 run", "1 run", "1,200 runs"]


def test_a_cut_text_fits_with_its_ellipsis():
    assert [cut_to(text, 3) for text in ("abc", "abcd")] == ["abc", "ab…"]


def test_only_lone_surrogates_are_replaced():
    assert encodable("café \ud83d") == "café ?"
