"""Conversations and `frit chat`."""

import copy
import json
import os
import pty
import signal
import subprocess
import time

import pytest
import torch
import transformers

from frit.models import ChatTemplate, Conversation, Gpt2, LanguageModel
from model_support import PROGRAM, run_program, write_tiny_gpt2

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATE = (
    "{{ bos_token }}{{ mark }}{% for m in messages %}{{ m.role[0] }}:{{ m.content }}|{% endfor %}"
    "{% if add_generation_prompt %}a:{% endif %}"
)


def write_chat_model(folder, template=TEMPLATE, context=128, depth=1):
    write_tiny_gpt2(folder, context=context, depth=depth)
    config = {"chat_template": template, "bos_token": {"content": "^"}, "eos_token": "$", "pad_token": None}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_chat_model(tmp_path_factory.mktemp("chat"))


@pytest.fixture(scope="module")
def model(tiny):
    return LanguageModel.load(tiny)


def user(text):
    return {"role": "user", "content": text}


def test_a_template_comes_from_a_named_list_or_its_own_file(tmp_path):
    named = [
        {"name": "tool_use", "template": "{{ tools }}"},
        {"name": "default", "template": "{{ eos_token }}"},
    ]
    template = ChatTemplate.load(write_chat_model(tmp_path, named))
    assert template.render([]) == "$"
    assert template.render([], variables={"tools": [1]}) == "[1]"
    assert template.render([], variables={"eos_token": "!"}) == "!"
    (tmp_path / "chat_template.jinja").write_text("{{ bos_token }}{{ pad_token is defined }}\n")
    assert LanguageModel.load(tmp_path).chat_template.render([]) == "^False"


def test_a_model_that_is_made_from_a_network_chats_with_the_template_it_is_given(tiny, model):
    parts = Gpt2.load(tiny), model.tokenizer, model.end_tokens
    assert LanguageModel(*parts).chat_template is None
    reply = Conversation(LanguageModel(*parts, chat_template=model.chat_template)).reply("hi", max_tokens=4)
    assert reply.prompt_tokens == model.tokenizer.encode("^u:hi|a:", add_special_tokens=False)
    assert reply.tokens == Conversation(model).reply("hi", max_tokens=4).tokens
    with pytest.raises(TypeError, match="chat_template"):
        LanguageModel(*parts, chat_template=TEMPLATE)


def test_a_model_without_a_template_cannot_chat_unless_it_is_given_one(tmp_path):
    plain = LanguageModel.load(write_tiny_gpt2(tmp_path))
    assert plain.chat_template is None
    for attempt in (lambda: Conversation(plain), lambda: ChatTemplate.load(tmp_path)):
        with pytest.raises(ValueError, match="has no chat template"):
            attempt()
    result = run_program("chat", tmp_path, stdin=b"Hi\n")
    assert (result.returncode, result.stdout) == (1, "")
    assert "has no chat template" in result.stderr
    reply = Conversation(plain, chat_template=ChatTemplate(TEMPLATE)).reply("Hi", max_tokens=0)
    assert plain.tokenizer.decode(reply.prompt_tokens) == "u:Hi|a:"


def test_a_faulty_template_stops_only_a_chat(tmp_path):
    faulty = LanguageModel.load(write_chat_model(tmp_path, "{% import 'a' as a %}"))
    with pytest.raises(ValueError, match="line 1: the tag 'import' is not supported"):
        Conversation(faulty).reply("Hi")


@pytest.mark.parametrize("messages", ["Hi", ["Hi"], [{"content": "Hi"}], [user(object())]])
def test_messages_are_dicts_of_plain_data_with_a_role(messages):
    with pytest.raises(TypeError):
        ChatTemplate(TEMPLATE).render(messages)


def test_a_turn_processes_only_what_is_new(model):
    conversation = Conversation(model, system="Be", variables={"mark": "#"})
    pieces = []
    first = conversation.reply("Hi", max_tokens=6, on_token=lambda _, text: pieces.append(text))
    branch = copy.copy(conversation)
    second = conversation.reply("é", max_tokens=6)

    assert "".join(pieces) == first.text
    prompt = f"^#s:Be|u:Hi|a:{first.text}|u:é|a:"
    assert second.prompt_tokens == model.tokenizer.encode(prompt)
    assert second.tokens == model.generate(prompt, max_tokens=6).tokens
    assert second.cached_tokens >= len(first.prompt_tokens)
    assert [message["content"] for message in conversation.messages] == [
        "Be",
        "Hi",
        first.text,
        "é",
        second.text,
    ]
    assert branch.reply("é", max_tokens=6).tokens == second.tokens


def test_a_turn_that_fails_leaves_the_messages(model):
    conversation = Conversation(model)
    conversation.messages = history = [user("Hi"), {"role": "assistant", "calls": [{"a": 1}]}]
    with pytest.raises(ValueError, match=r"the context is full: .* has 214 tokens, and the model takes 128"):
        conversation.reply("a" * 200)
    with pytest.raises(ValueError, match="Conversation: it is busy"):
        conversation.reply("a", on_token=lambda *_: conversation.reply("b"))
    assert conversation.messages == history

    result = conversation.reply("a" * 110)
    assert result.stop_reason == "context_full"
    assert conversation.messages[-1] == {"role": "assistant", "content": result.text}


def test_the_program_takes_a_turn_for_each_line_of_a_pipe(tiny, model):
    conversation = Conversation(model, system="Be", variables={"mark": 1})
    replies = [conversation.reply(line, max_tokens=6, temperature=0.9, seed=3).text for line in ("Hi", "é")]
    options = [
        "--system",
        "Be",
        "--variables",
        '{"mark": 1}',
        "-n",
        "6",
        "--temperature",
        "0.9",
        "--seed",
        "3",
    ]
    result = run_program("chat", tiny, *options, "-q", stdin="Hi\r\n\né".encode())
    assert (result.returncode, result.stdout, result.stderr) == (0, "\n".join(replies) + "\n", "")


@pytest.mark.parametrize(
    ("options", "line", "message"),
    [
        ([], b"a" * 200, "the context is full"),
        ([], b"\xff", "message 0 is not valid UTF-8"),
        (["--variables", "[]"], b"a", "variables must be a JSON object"),
    ],
)
def test_the_program_reports_a_turn_that_fails(tiny, options, line, message):
    result = run_program("chat", tiny, *options, stdin=line)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


def test_on_a_terminal_an_interrupt_stops_only_the_reply(tmp_path):
    keyboard, terminal = pty.openpty()
    command = [PROGRAM, "chat", write_chat_model(tmp_path, context=20_000), "-n", "19000"]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as chat:
        os.write(keyboard, b"Hi\n")
        assert os.read(chat.stdout.fileno(), 1)
        chat.send_signal(signal.SIGINT)
        os.write(keyboard, b"\x04")
        errors = chat.communicate()[1].decode()
    os.close(keyboard)
    os.close(terminal)
    assert chat.returncode == 0
    assert errors.count("> ") == 2
    assert "cut short" not in errors


def test_an_interrupt_before_the_first_token_drops_the_line(tmp_path):
    folder = write_chat_model(
        tmp_path, TEMPLATE.replace("m.content", "m.content * 1000"), context=100_000, depth=4
    )
    keyboard, terminal = pty.openpty()
    command = [PROGRAM, "chat", folder, "-n", "1", "--json", "--quiet"]
    with (
        (tmp_path / "replies").open("w") as replies,
        subprocess.Popen(command, stdin=terminal, stdout=replies, stderr=subprocess.PIPE) as chat,
    ):
        assert chat.stderr.read(3) == b"\n> "
        os.write(keyboard, b"a" * 99 + b"\n")
        # An interrupt that comes before the line is read only gives a new prompt.
        for _ in range(100):
            time.sleep(0.2)
            chat.send_signal(signal.SIGINT)
            if (said := chat.stderr.read(3)) != b"\n> ":
                break
        os.write(keyboard, b"b\n\x04")
        said += chat.stderr.readline()
        chat.communicate()
    output = (tmp_path / "replies").read_text()
    os.close(keyboard)
    os.close(terminal)
    assert (chat.returncode, said) == (0, b"frit: the line was dropped before the reply began\n")
    assert len(json.loads(output)["prompt_tokens"]) == len("^u:|a:") + 1000


def test_smollm2_lays_out_and_answers_two_turns_as_in_transformers():
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    peer = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    lines = ["What is the capital of France?", "And of Italy?"]
    result = run_program(
        "chat", SMOLLM2, "--dtype", "f32", "-n", "12", "--json", stdin="\n".join(lines).encode()
    )
    assert result.returncode == 0, result.stderr

    messages = []
    for line, output in zip(lines, result.stdout.splitlines(), strict=True):
        messages.append(user(line))
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        tokens = peer.generate(**prompt, max_new_tokens=12, do_sample=False)[0].tolist()
        reply = json.loads(output)
        assert reply["prompt_tokens"] + reply["tokens"] == tokens
        messages.append({"role": "assistant", "content": reply["text"]})

    template = ChatTemplate.load(SMOLLM2)
    for history in (messages, [{"role": "system", "content": "Be brief."}, *messages]):
        assert template.render(history) == tokenizer.apply_chat_template(history, tokenize=False)
