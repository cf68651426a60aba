"""Where credentials may go, and where files may lie."""

from base64 import b64encode

import pytest

from headrace.language.json import dumps
from headrace.steps.core.connection import Connection
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.core.paths import confine
from tests.support.flows import run_flow


@pytest.mark.parametrize(
    ("base", "tail", "address"),
    [
        ("https://shop.test/v1\n", None, "https://shop.test/v1"),
        ("https://shop.test/v1/", "/items", "https://shop.test/v1/items"),
        ("https://shop.test/v1?key=k", "items?page=2", "https://shop.test/v1/items?page=2&key=k"),
        ("https://shop.test", "@other.test/", "https://shop.test/@other.test/"),
        ("https://shop.test", "//other.test", "https://shop.test/other.test"),
        ("https://shop.test", "go?to=https://other.test", "https://shop.test/go?to=https://other.test"),
        ("https://shop.test/v1", "https://SHOP.test:443/v2", "https://SHOP.test:443/v2"),
    ],
)
def test_a_steps_address_follows_the_secrets(base, tail, address):
    assert Connection("shop", {"url": base}).address(tail) == address


@pytest.mark.parametrize(
    "tail",
    ["https://other.test/", "http://shop.test/", "https://shop.test@other.test/", "a/../../b", "%2e%2e/b"],
)
def test_an_address_cannot_leave_the_secrets(tail):
    with pytest.raises((StepError, BadMessage), match="'shop'"):
        Connection("shop", {"uri": "https://shop.test/v1"}).address(tail)


async def test_no_credential_appears_in_any_output(scripted):
    secret = {
        "url": "https://u:in%2Furl@shop.test",
        "username": "ann",
        "password": "a b&c",
        "header.Key": "k-123",
    }
    echoes = [
        "in/url",
        "in%2Furl",
        "a b&c",
        "a%20b%26c",
        b64encode(b"ann:a b&c").decode(),
        "k-123",
        "fetched",
    ]
    echo = " ".join(echoes)

    async def read(context):
        context.connection()
        context.conceal("fetched")
        context.log(echo)
        context.show({echo: [echo]})
        context.reject(echo, BadMessage(echo))
        yield [{"reply": echo}]
        raise StepError.plain(echo)

    flow = {"steps": [scripted(read, connection="shop")], "onError": {"policy": "Ignore"}}
    ran = await run_flow(flow, secrets={"shop": secret})
    output = dumps([ran.record, ran.failure]).decode()
    assert [each for each in echoes if each in output] == []
    assert ran.failure.text == "step 'it': " + " ".join(["***"] * len(echoes))


@pytest.mark.parametrize(
    ("secret", "echo"),
    [
        ({"password": 'pa"ss\\wörd'}, r"pa\"ss\\wörd"),
        ({"password": 'pa"ss\\wörd'}, r"pa\"ss\\w\u00f6rd"),
        ({"password": "a b/c+d"}, "a+b%2Fc%2Bd"),
        ({"header.Authorization": "Token abcdef"}, "abcdef"),
        ({"token": "abc/def"}, r"abc\/def"),
        ({"url": "https://chat.test/services/B01XYZ9876/go"}, "B01XYZ9876"),
        ({"url": "https://shop.test/?v=2&key=s3cr%2Ft-key"}, "s3cr/t-key"),
        ({"url": "https://the-token@shop.test"}, "the-token"),
    ],
)
async def test_a_credential_is_hidden_when_it_is_escaped_or_cut_from_its_url(scripted, secret, echo):
    async def read(context):
        context.connection()
        yield [f"services 2 {echo}"]

    ran = await run_flow([scripted(read, connection="shop")], secrets={"shop": secret})
    assert ran.messages("it") == ["services 2 ***"]


async def test_the_password_of_an_inline_url_is_hidden_too(scripted):
    async def read(context):
        yield ["https://ann:hunter2@shop.test"]

    ran = await run_flow([scripted(read, url="https://ann:hunter2@shop.test")])
    assert ran.messages("it") == ["https://ann:***@shop.test"]


async def test_a_missing_secret_is_named(scripted):
    async def read(context):
        yield [context.connection()]

    assert "Secret 'shop' is missing" in (await run_flow([scripted(read, connection="shop")])).failure.summary


def test_a_file_must_lie_on_a_volume(tmp_path):
    volume = tmp_path / "data"
    volume.mkdir()
    (volume / "link").symlink_to(tmp_path)
    assert confine(volume / "new" / "a.csv", [volume]) == volume / "new" / "a.csv"
    assert confine(tmp_path / "a.csv", None) == tmp_path / "a.csv"
    for path in [volume / ".." / "a.csv", volume / "link" / "a.csv", tmp_path / "data2" / "a.csv"]:
        with pytest.raises(StepError, match="outside the queue's volumes"):
            confine(path, [volume])
    with pytest.raises(StepError, match=r"add `pod\.volumes`"):
        confine(volume, [])
