import pytest

from tocsin.model.placeholders import UnsetVariableError, filled_in


def test_values_are_taken_as_they_are():
    environment = {"A": r"${B}\1", "B": ""}

    assert filled_in("x/${A}/${B}/$A/${}", environment) == r"x/${B}\1//$A/${}"


def test_an_unset_variable_is_named_and_the_text_is_not():
    with pytest.raises(UnsetVariableError, match=r"^the environment variable B is not set$"):
        filled_in("secret/${A}/${B}", {"A": "1"})
