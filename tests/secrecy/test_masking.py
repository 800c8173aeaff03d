import base64
import html
import json
import random
import re
import shlex
import subprocess
from urllib.parse import quote, quote_plus
from xml.sax import saxutils

import httpx
import markupsafe
import pytest
import sqlalchemy
from hypothesis import given
from hypothesis import strategies as st

from tocsin.runner import masking
from tocsin.runner.log_file import LogFile
from tocsin.runner.masking import Mask, MaskedStream
from tocsin.runner.secret_values import is_secret_name, secrets_under, without_passwords

AWKWARD = "Qz7 p/ä+s's\"w\\o&r=d?!@9$xK"
ENCODINGS = {
    "plain": str,
    "quote": quote,
    "quote all": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "httpx": lambda text: str(httpx.URL("http://host", params={"q": text})).partition("=")[2],
    "sqlalchemy": lambda text: sqlalchemy.URL.create("x", "", text).render_as_string(False)[5:-1],
    "json": lambda text: json.dumps(text)[1:-1],
    "json as utf-8": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "repr": lambda text: repr(text)[1:-1],
    "bytes": lambda text: repr(text.encode())[2:-1],
    "json in a repr": lambda text: repr(json.dumps(text))[2:-2],
    "html": html.escape,
    "jinja": markupsafe.escape,
    "xml": saxutils.escape,
    "csv": lambda text: text.replace('"', '""'),
    "json from go": lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("&", r"\u0026"),
    "quote in lower case": lambda text: re.sub("%..", lambda found: found[0].lower(), quote(text, safe="")),
    "shell": lambda text: shlex.quote(text)[1:-1],
    "export -p": lambda text: bash("declare -p A", text).partition('"')[2][:-1],
    "printf %q": lambda text: bash('printf %q "$A"', text),
}


def bash(script, value):
    environment = {"A": value, "LC_ALL": "C.UTF-8"}
    return subprocess.check_output(["bash", "-c", script], env=environment, encoding="utf-8").strip()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_secret_is_masked_as_libraries_write_it(encoding):
    assert Mask([AWKWARD]).text(f"<{ENCODINGS[encoding](AWKWARD)}>") == "<***>"


@pytest.mark.parametrize("user", ["", "a", "ab", "abc"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("password", [AWKWARD, "postgres"])
def test_basic_auth_is_masked_whatever_the_users_length(user, encode, password):
    header = encode(f"{user}:{password}".encode()).decode()
    before, after = Mask([password]).text(header).split("***")
    assert len(before) <= len(encode(f"{user}:".encode())) + 1
    assert len(after.rstrip("=")) <= 1


def test_a_secret_of_several_lines_is_masked_whole_and_line_by_line():
    mask = Mask(["MIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\n", "ab\ncd\nef"])
    assert mask.text("MIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC, ab\ncd\nef, ab") == "***, ***, ab"
    assert mask.text("> MIIEvQIBADANBgkq\r\n> hkiG9w0BAQEFAASC") == "> ***\r\n> ***"


def test_a_secret_that_the_locale_could_not_decode_is_masked_as_text_and_as_bytes():
    mask = Mask([secret := "it's \\ gr\udcc3\udcbcn"])
    assert mask.text(f"<{secret}>") == mask.text("<it's \\ grün>") == "<***>"


def test_a_trivial_value_is_masked_only_where_it_stands_as_a_password():
    mask = Mask(["true", "1", "", "postgres", "root"])
    ordinary = "1 row, true, from postgres as root: password=true at 10:1@home"
    assert mask.text(ordinary) == ordinary
    assert (
        mask.text("postgres://postgres:postgres@db password=root")
        == "postgres://postgres:***@db password=***"
    )


def test_only_what_may_begin_a_secret_is_held_back():
    stream = MaskedStream(Mask(["hunter2-hunter3"]))
    pieces = [stream.feed(data) for data in (b"50%", b" hunter2-hu", b"nter3", b" hunt", b"ing hun")]
    assert [*pieces, stream.feed(b"", is_last=True)] == [b"50%", b" ", b"***", b" ", b"hunting ", b"hun"]


@given(st.lists(st.text("pq", min_size=6, max_size=80), min_size=1, max_size=30), st.data())
def test_however_a_stream_is_split_each_byte_of_a_secret_is_masked_and_no_other(secrets, data):
    text = "".join(data.draw(st.lists(st.sampled_from(secrets) | st.text("pq.\n", max_size=9), max_size=8)))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=20)))
    stream = MaskedStream(mask := Mask(secrets))

    pieces = [stream.feed(text[a:b].encode()) for a, b in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    streamed = b"".join([*pieces, stream.feed(b"", is_last=True)]).decode()

    starts = [(at, each) for each in secrets for at in range(len(text)) if text.startswith(each, at)]
    covered = {at + offset for at, each in starts for offset in range(len(each))}
    assert streamed.replace("*", "") == "".join(char for at, char in enumerate(text) if at not in covered)
    assert streamed == mask.text(text)


@pytest.mark.parametrize("noise", ["base64", "bytes", "starts of secrets"])
def test_a_secret_of_any_length_is_found_at_any_place_among_much_else(noise):
    draw = random.Random(0)
    secrets = [base64.b64encode(draw.randbytes(30))[:length] for length in range(8, 36)]
    mask = Mask(map(bytes.decode, secrets))
    filler = {
        "base64": base64.b64encode(draw.randbytes(9000)),
        "bytes": draw.randbytes(12_000),
        "starts of secrets": b" ".join(each[:-1] for each in secrets * 20) + b" ",
    }[noise]
    for secret in secrets:
        for gap in (b"." * size for size in range(8)):
            for before, after in ((gap, filler), (filler + gap, filler), (filler + gap, b"")):
                masked = MaskedStream(mask).feed(before + secret + after, is_last=True)
                assert masked == before + b"***" + after


@pytest.mark.parametrize("shift", range(0, 60, 7))
def test_the_end_of_a_log_past_its_limit_begins_with_no_part_of_a_secret(tmp_path, monkeypatch, shift):
    secret = "QZ" * 29 + "X"
    monkeypatch.setattr(masking, "known", Mask([secret]))
    log = LogFile(str(tmp_path / "log"), 2**20)
    log.write(b"." * (2**20 + 1))
    log.write(f"{secret} ".encode() * 5000 + b"." * shift + b"the end")
    log.close()
    kept = (tmp_path / "log").read_text()
    assert kept.endswith(f"*** {'.' * shift}the end")
    assert "X" not in kept


def test_names_that_are_and_are_not_those_of_secrets():
    secret = "PGPASSWORD DB_PASS MYSQL_PWD GITHUB_TOKEN API_TOKEN_PROD AWS_SECRET_ACCESS_KEY OPENAI_API_KEY"
    secret += " SLACK_WEBHOOK_URL SECRET_KEY_BASE clientSecret s3.secret-access-key TOCSIN_SECRET_USER_NAME"
    secret += " API_KEY_PROD STRIPE_KEY_2 PASSWORD2 DBPASS SSHPASS SMTP_PW DB_PWD_PROD BASIC_AUTH GCP_CREDS"
    other = "PWD OLDPWD PATH SSH_AUTH_SOCK TOKENIZERS_PARALLELISM MAX_TOKENS TOKEN_URL SECRET_NAME KEYBOARD"
    other += " PASSWORD_FILE PARTITION_KEY AWS_ACCESS_KEY_ID BYPASS_CACHE API_KEY_NAME COMPASS AUTH_METHOD"
    assert [name for name in f"{secret} {other}".split() if is_secret_name(name)] == secret.split()


@pytest.mark.parametrize(
    "value",
    [
        "redis://:{}@one:6379,redis://:another-one@two:6379",
        "postgresql://etl@corp.example:{}@db/shop",
        "host=db password='{}' dbname=shop",
        'Server=db;Password="{}";',
        "Server=db;PWD={{{}}};",
        "Endpoint=sb://bus/;SharedAccessKeyName=root;SharedAccessKey={}",
        "https://{}@git.example/shop.git",
        "Bearer {}",
        "https://tocsin.example/api/pipeline_schedules/7/pipeline_runs/{}",
    ],
)
def test_the_secret_in_a_longer_value_is_masked_alone(value):
    secret = "ghp_0123456789abcdefghij"
    assert Mask(secrets_under("UPSTREAM", value.format(secret))).text(secret) == "***"
    assert secret not in without_passwords(value.format(secret))


def test_secrets_are_found_inside_addresses_and_json(tmp_path):
    environment = {
        "DATABASE_URL": "postgresql://etl:in%2Fa-url@db/shop",
        "ODBC": "Server=db;Pwd=in-a-dsn;Database=shop",
        "TOCSIN_SECRET_LOGIN": '{"username": "reporting", "password": "in-json"}',
        "SLACK_WEBHOOK": "https://hooks.example/services/T0/in0a0path0of0a0hook",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path),
    }
    text = f"in/a-url in-a-dsn in-json /T0/in0a0path0of0a0hook reporting hooks.example {tmp_path}"
    assert Mask(secrets_under("", environment)).text(text) == (
        f"*** *** *** /T0/*** reporting hooks.example {tmp_path}"
    )
