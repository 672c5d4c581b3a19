import importlib
import pkgutil
import re

import pytest

import rules
from rules.text.patterns import lazy_compile


def test_a_lazy_pattern_matches_with_its_flags():
    assert lazy_compile("a+", re.IGNORECASE).findall("bAab") == ["Aa"]


def test_a_pattern_is_not_compiled_before_its_first_use():
    unbalanced = lazy_compile("(")
    with pytest.raises(re.error):
        unbalanced.search("")


def test_every_lazy_pattern_in_the_rules_compiles():
    modules = [importlib.import_module(one.name) for one in pkgutil.walk_packages(rules.__path__, "rules.")]
    lazy = type(lazy_compile(""))
    patterns = [value for module in modules for value in vars(module).values() if isinstance(value, lazy)]
    assert patterns
    assert all(one.pattern for one in patterns)
