"""Which address a key is paired with. Nothing here opens a connection."""

import pytest

from datagen.common.errors import UserError
from datagen.concepts.credentials import check_key_variable, credentials_for
from datagen.concepts.endpoint import chat_url

KEY = "sk-made-up-0123"


@pytest.mark.parametrize(
    ("paired", "endpoint", "is_sent"),
    [
        ("", "https://api.openai.com/v1", True),
        ("", "https://API.openai.com:443", True),
        ("", "http://api.openai.com/v1", False),
        ("", "https://api.openai.com:8443/v1", False),
        ("", "https://api.openai.com.other.test/v1", False),
        ("", "http://localhost:11434/v1", False),
        ("https://lab.test/v1/", "https://lab.test", True),
        ("https://lab.test/v1/chat/completions", "https://lab.test/v1", True),
        ("https://lab.test", "https://lab.test/openai/deployments/x?api-version=1", True),
        ("http://gpu7:8000/v1", "http://gpu7:8000/v1", True),
        ("http://gpu7:8000/v1", "http://gpu7:8001/v1", False),
        ("https://lab.test/v1", "http://lab.test/v1", False),
        ("https://lab.test/v1", "https://api.openai.com/v1", False),
        ("https://gateway.test/mine", "https://gateway.test/mine2/v1", False),
        ("https://gateway.test/mine", "https://gateway.test/mine/../theirs", False),
        ("https://gateway.test/mine", "https://gateway.test/mine/%2e%2e/theirs", False),
        ("https://gateway.test/mine", "https://gateway.test/mine/%252e%252e/theirs", False),
    ],
)
def test_where_openais_key_goes(monkeypatch, paired, endpoint, is_sent):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", paired)
    credentials = credentials_for(chat_url(endpoint), "OPENAI_API_KEY")
    assert (credentials.key is not None, credentials.is_withheld) == (is_sent, not is_sent)
    assert KEY not in repr(credentials)


@pytest.mark.parametrize("variable", ["LAB_API_KEY", "LAB"])
def test_another_key_needs_a_pairing_of_its_own(monkeypatch, variable):
    url = chat_url("https://lab.test")
    monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", "https://lab.test")
    assert credentials_for(url, variable).key is None
    assert credentials_for(chat_url("https://api.openai.com"), variable).key is None
    monkeypatch.setenv("LAB_BASE_URL", "https://lab.test")
    assert credentials_for(url, variable).key.get_secret_value() == KEY


def test_a_key_that_no_header_can_hold_is_not_repeated(monkeypatch):
    monkeypatch.setenv("LAB_API_KEY", "first\nsecond")
    monkeypatch.setenv("LAB_BASE_URL", "https://lab.test")
    with pytest.raises(UserError, match="LAB_API_KEY") as error:
        credentials_for(chat_url("https://lab.test"), "LAB_API_KEY")
    assert "second" not in str(error.value)


@pytest.mark.parametrize("pasted", [KEY, "gsk_Made0Up"])
def test_a_key_in_place_of_its_variable_is_refused_and_not_repeated(pasted):
    with pytest.raises(UserError, match="never the key itself") as error:
        check_key_variable(pasted)
    assert pasted not in str(error.value)
