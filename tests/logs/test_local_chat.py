import json

import pytest

from tests.logs.samples import CHAT_REQUEST, lines

REPLY = {"model": "qwen", "text": "Hello", "finish_reason": "length", "usage": {"completion_tokens": 2}}
DELTAS = [{"model": "qwen"}, {"text": "Hel"}, REPLY | {"text": "lo"}]
SSE = "".join(f"data: {json.dumps(delta)}\n\n" for delta in DELTAS)
LOGS = {
    "whole": json.dumps(REPLY, indent=2),
    "sse": SSE,
    "a delta a line": lines(DELTAS),
    "array": json.dumps(DELTAS),
    "logged whole": lines([{"id": "a", "request": CHAT_REQUEST, "response": REPLY}]),
    "logged deltas": lines([{"id": "a", "chunks": DELTAS}]),
    "logged sse": lines([{"id": "a", "sse": SSE}]),
}


@pytest.mark.parametrize("form", LOGS)
def test_an_engines_reply_converts_in_each_form(read, form):
    log = read(LOGS[form], "--from", "local-chat")
    assert (log.status, log.texts, log.outcomes) == (0, ["Hello"], ["length"])
    [summary] = log.summaries
    assert (summary["source"], summary["model"], summary["usage"]["output_tokens"]) == ("local-chat", "qwen", 2)
    assert summary["kind"] == ("response" if "whole" in form else "stream")


def test_deltas_are_sorted_by_id_and_a_cut_reply_stays_cut(read):
    deltas = [{"id": "a", "text": "A"}, {"id": "b", "text": "B"}, {"id": "a", "text": "a", "finish_reason": "stop"}]
    log = read(lines([REPLY, *deltas]), "--from", "local-chat")
    assert (log.status, log.texts) == (3, ["Hello", "Aa", None])
    assert log.outcomes == ["length", "stop", "truncated"]


def test_a_reply_plays_as_a_stream(convert):
    run = convert("--from", "local-chat", "--to", "anthropic", "--as", "stream", input=json.dumps(REPLY))
    assert run.exit_code == 0
    assert '"text":"Hello"' in run.stdout
    assert '"stop_reason":"max_tokens"' in run.stdout
