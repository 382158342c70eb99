"""`local-chat` rendered by the chat template of Hugging Face's SmolLM3, which knows tools and thinking."""

import re
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tests.requests.bodies import (
    SCHEMA,
    TOOL_LOOP,
    chat,
    convert,
    lossless,
    text,
    user,
)
from wireshift.schemas.protocols import CHAT, PROTOCOLS


@pytest.fixture(scope="module")
def template():
    try:
        source = Path(hf_hub_download("HuggingFaceTB/SmolLM3-3B", "chat_template.jinja")).read_text(encoding="utf-8")
    except OSError as error:
        pytest.skip(f"the template cannot be downloaded: {error}")
    # As transformers sets Jinja up. Its `generation` tag only marks a span for training.
    environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    environment.globals["strftime_now"] = lambda form: "today"
    return environment.from_string(re.sub(r"{% (end)?generation %}", r"{% \1with %}", source))


def rendered(template, body):
    thinking = {key: value for key, value in body["options"].items() if key == "enable_thinking"}
    return template.render(messages=body["messages"], tools=body["tools"], add_generation_prompt=True, **thinking)


@pytest.mark.parametrize("source", PROTOCOLS)
def test_a_tool_loop_renders(template, source):
    prompt = rendered(template, lossless(TOOL_LOOP[source], source, "local-chat"))
    turns = [turn.replace("<|im_end|>", "").split(None, 1) for turn in prompt.split("<|im_start|>")[1:]]
    assert [turn[0] for turn in turns] == ["system", "user", "assistant", "user", "assistant"]
    assert [turn[1].strip() for turn in turns[1:4]] == ["Hello", "Looking.", "Sunny"]
    tools = turns[0][1].partition("<tools>\n")[2]
    assert "Be brief." in turns[0][1] and "'weather'" in tools and "'city'" in tools


def test_what_the_template_would_drop_from_a_plain_chat_request_is_kept(template):
    body = chat(
        {"role": "system", "content": "First rule."},
        user(text("First part."), text("Second part.")),
        {"role": "system", "content": "Second rule."},
        response_format={"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}},
        reasoning_effort="none",
    )
    words = ["First rule.", "Second rule.", '"required":["city"]', "First part.", "Second part.", "/no_think"]
    assert [word for word in words if word in template.render(messages=body["messages"])] == ["First rule."]
    prompt = rendered(template, convert(body, CHAT, "local-chat").body)
    assert [word for word in words if word in prompt] == words
