import os
import pickle
import re
import tomllib

import pytest
from click.testing import CliRunner

from docs.settings import INTRODUCTION, PAGE, page
from wireshift.pipelines.cli.main import main
from wireshift.pipelines.errors import UserError
from wireshift.pipelines.settings import load_settings
from wireshift.schemas.protocols import ANTHROPIC, CHAT, GEMINI

SECRET = "hunter2-hunter2"
CLEAN = """\
to = ["chat", "anthropic"]
policy = "strict"
[read_finish.gemini]
OTHER = "stop"
[worker]
idle_seconds = 900
[requests]
gemini_schemas = "parametersJsonSchema"
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("WIRESHIFT_")]:
        monkeypatch.delenv(name)

    def load(toml="", variables=(), **flags):
        (path := tmp_path / "wireshift.toml").write_bytes(toml if isinstance(toml, bytes) else toml.encode())
        with monkeypatch.context() as patch:
            for name, value in dict(variables).items():
                patch.setenv(f"WIRESHIFT_{name}", value)
            return load_settings(path, **flags)

    return load


def test_a_flag_wins_over_a_variable_and_that_over_the_file(load):
    worker = load(
        '[Worker]\nGroup = "file"\nIdle-Seconds = 1\nquiet_seconds = 1',
        {"WORKER__GROUP": "variable", "WORKER__IDLE_SECONDS": "2"},
        worker={"group": "flag", "idle_seconds": None, "sources": (), "http_port": 0},
    ).worker
    assert (worker.group, worker.idle_seconds, worker.quiet_seconds, worker.http_port) == ("flag", 2, 1, 0)


def test_a_variable_names_the_file(tmp_path, monkeypatch):
    (tmp_path / "named.toml").write_text(CLEAN)
    monkeypatch.setenv("WIRESHIFT_CONFIG", str(tmp_path / "named.toml"))
    assert load_settings().policy == "strict"


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", " \n\n"), CLEAN.upper(), CLEAN.lower()],
    ids=["bom", "crlf", "blank-lines", "capitals", "lower-case"],
)
def test_a_file_as_people_save_it(load, saved):
    settings = load(saved)
    assert settings == load(CLEAN) == pickle.loads(pickle.dumps(settings))
    assert (settings.to, settings.options.read_finish) == ([CHAT, ANTHROPIC], {GEMINI: {"OTHER": "stop"}})


@pytest.mark.parametrize("value", ["chat, Gemini,", '["chat", "gemini"]', "chat,gemini,openai-chat"])
def test_a_list_in_a_variable(load, value):
    assert load(variables={"TO": value}).to == [CHAT, GEMINI]


def test_an_ipv6_broker_is_not_json(load):
    assert load(variables={"BROKERS": "[::1]:9092"}).brokers == ["[::1]:9092"]


def test_a_gemini_reason_in_a_variables_name(load):
    assert load(variables={"READ_FINISH__GEMINI__OTHER": "Stop"}).read_finish == {GEMINI: {"OTHER": "stop"}}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("colour = 1", "unknown setting colour"),
        ('group = "a"', "unknown setting group: did you mean worker.group?"),
        ("[limits]\nevent_byte = 1", "unknown setting limits.event_byte: did you mean limits.event_bytes?"),
        ("[requests.local.defaults]\nx = 1", "unknown setting requests.local.defaults.x"),
        ("[requests.model_traits.m]\nx = 1", "unknown setting requests.model_traits.m.x"),
        ("[limits]\nevent_bytes = 0", "wrong setting limits: a limit must be at least 1"),
        ("limits = 3", "wrong setting limits: it should be a table"),
        ("[worker]\nidle_seconds = inf", "wrong setting worker.idle_seconds: Input should be a finite number"),
        ('[read_finish.cohere]\na = "stop"', "wrong setting read_finish.cohere: unknown protocol 'cohere'"),
        ("policy = strict", "Invalid value (at line 1, column 10)"),
        (CLEAN.encode("utf-16"), "save the file as UTF-8"),
        ({"POLICY": "loose"}, "'strict' or 'lenient' (WIRESHIFT_POLICY is set)"),
        ({"BROKER": "a:1"}, "unknown setting WIRESHIFT_BROKER: did you mean WIRESHIFT_BROKERS?"),
        ({"KAFKA_TLS": "true"}, "did you mean WIRESHIFT_KAFKA__TLS?"),
        ({"GROUP": "a"}, "did you mean WIRESHIFT_WORKER__GROUP?"),
        ({"LIMITS__X": "1"}, "unknown setting limits.x (WIRESHIFT_LIMITS__X is set)"),
        ({"MODELS": "a=b"}, "a table in WIRESHIFT_MODELS must be JSON"),
    ],
)
def test_a_wrong_setting_is_named(load, given, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load(variables=given) if isinstance(given, dict) else load(given)


def test_the_variables_of_kubernetes_and_of_an_application_pass(load):
    others = {"SERVE_PORT": "tcp://10.0.0.1:80", "TAP_SERVICE_PORT": "80", "PORT_80_TCP_PORT": "80", "ENABLED": "1"}
    assert load(variables=others) == load()


@pytest.mark.parametrize(
    "given",
    [
        f'[kafka]\npassword = "{SECRET}"',
        f'[kafka]\npasword = "{SECRET}"',
        f"[kafka]\npassword = {SECRET}",
        f'[serve]\ntoken = "{SECRET}"',
        f'brokers = "me:{SECRET}@127.0.0.1:9092"',
        f'[tap.upstreams]\na = "http://me:{SECRET}@127.0.0.1"',
        {"KAFKA_PASSWORD": SECRET},
        {"KAFKA": f'{{"password": {SECRET}'},
    ],
)
def test_a_refusal_shows_no_secret(load, given):
    with pytest.raises(UserError) as refusal:
        load(variables=given) if isinstance(given, dict) else load(given)
    assert "hunter2" not in str(refusal.value)


def test_printed_settings_show_no_secret(load):
    settings = load(kafka={"username": "me", "password": SECRET}, serve={"token": SECRET * 2})
    assert "hunter2" not in f"{settings} {settings!r} {settings.model_dump_json()}"


@pytest.mark.parametrize(
    "command", ["convert -", "run", "publish -", "tail", "replay", "report --topic", "analytics", "tap", "serve"]
)
def test_each_command_names_a_wrong_setting_in_one_line(command):
    result = CliRunner().invoke(main, command, env={"WIRESHIFT_LIMITS__X": "1"}, catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (1, "Error: unknown setting limits.x (WIRESHIFT_LIMITS__X is set)\n")


def test_the_pages_two_examples_agree(load):
    toml = re.search(r"```toml\n(.*?)```", INTRODUCTION, re.DOTALL)[1]
    variables = re.findall(r"export WIRESHIFT_(\w+)='?(.*?)'?\n", INTRODUCTION)
    assert len(variables) == len(tomllib.loads(toml))
    assert load(toml) == load(variables=variables) != load()


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `make docs`"
