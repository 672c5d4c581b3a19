import pytest
from pydantic import ValidationError

from prompts.settings import ModelSettings


@pytest.mark.parametrize("key", ["api_key", "base_url", "url"])
def test_a_settings_file_cannot_give_a_key_or_an_address(key):
    with pytest.raises(ValidationError):
        ModelSettings.model_validate({key: "x"})


def test_prices_add_to_the_built_in_ones():
    settings = ModelSettings.model_validate({"prices": {"mine": {"input": 1, "output": 3}}})
    assert (settings.price("mine").output, settings.price(settings.name).output) == (3, 0.5)
    assert settings.price("other") is None


def test_a_prompt_file_lies_beside_the_settings_and_needs_trust(tmp_path):
    (tmp_path / "mine.txt").write_text("Categorize.")
    settings = ModelSettings.model_validate({"prompt": "mine.txt"}, context={"folder": tmp_path})
    assert settings.prompt == tmp_path / "mine.txt"
    assert (settings.needs_trust(), ModelSettings().needs_trust()) == (True, False)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "no file"), (b" ", "must hold"), (b"x" * 2401, "must hold"), (b"\xff", "utf-8")],
)
def test_an_unusable_prompt_file_is_a_settings_error(content, message, tmp_path):
    if content:
        (tmp_path / "mine.txt").write_bytes(content)
    with pytest.raises(ValidationError, match=message):
        ModelSettings(prompt=tmp_path / "mine.txt")
