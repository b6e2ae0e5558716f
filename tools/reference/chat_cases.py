"""Write what transformers' apply_chat_template makes of some conversations, to FOLDER/chat.json.

The templates are those in tokenizer/testdata/chat, and those of any published MODEL, whose ids are written too.
FOLDER/language.json gets the result of each line of language.txt.
"""

import argparse
import itertools
import json
from pathlib import Path
from typing import Any

import jinja2
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

TEMPLATES = Path(__file__).parents[2] / "tokenizer/testdata/chat"
CONVERSATIONS = [
    [("user", "Hello")],
    [("system", " Be brief.\n"), ("user", "\u3000你好 👍 ")],
    [("user", "{{ 7 * 7 }} {% raw %} {# \\n \" ' <b>&"), ("assistant", "<think>\nhm\n</think>\n\nyes"), ("user", "")],
    [("user", "Sum?"), ("assistant", "<think>\n1+1\n</think>\n\n2\n"), ("tool", "a"), ("tool", "b")],
]
PARAMETERS = {
    "type": "object",
    "properties": {
        "wood": {"type": "string", "description": 'Its "name" <é>'},
        "depth": {"type": "number", "description": "In mm", "minimum": 1.0},
    },
    "required": ["wood"],
}
TOOLS = [{"name": "cut", "description": "Cut a mortise", "parameters": PARAMETERS}]
ARGUMENTS = {"wood": "oak\n橡", "depth": 2.5, "sizes": [1, True, None], "at": {"y": 1e-7, "x": 3}}
CALL_ID = "abc123XYZ"


def with_tools(tokenizer: PreTrainedTokenizerFast, path: Path) -> dict[str, object]:
    """A call and its result, in transformers' form and in Go's."""
    call = {"id": CALL_ID, "type": "function", "function": {"name": "cut", "arguments": ARGUMENTS}}
    messages: list[dict[str, Any]] = [
        {"role": "user", "content": "Cut one"},
        {"role": "assistant", "content": "", "reasoning_content": "hm", "thinking": "hm", "tool_calls": [call]},
        {"role": "tool", "content": "done", "tool_call_id": CALL_ID, "name": "cut"},
    ]
    go_call = {"ID": CALL_ID, "Name": "cut", "Arguments": json.dumps(ARGUMENTS)}
    go_messages = [
        messages[0],
        {"Role": "assistant", "Reasoning": "hm", "ToolCalls": [go_call]},
        {"Role": "tool", "Content": "done", "ToolCallID": CALL_ID, "Name": "cut"},
    ]
    tools: list[Any] = [{"type": "function", "function": tool} for tool in TOOLS]
    given = {"File": str(path), "Messages": go_messages, "AddGenerationPrompt": True, "Tools": TOOLS}
    try:
        text = tokenizer.apply_chat_template(messages, tools=tools, tokenize=False, add_generation_prompt=True)
    except jinja2.TemplateError as error:
        return given | {"Error": str(error)}
    return given | {"Text": text}


def rendered(path: Path, source: str, tokens: dict[str, str]) -> list[dict[str, object]]:
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE()), chat_template=source, **tokens)
    cases = [with_tools(tokenizer, path)]
    for turns, prompt in itertools.product(CONVERSATIONS, (False, True)):
        messages = [{"role": role, "content": content} for role, content in turns]
        variables: dict[str, Any] = {"enable_thinking": False} if len(turns) == 2 else {}
        given = {"File": str(path), "Messages": messages, "AddGenerationPrompt": prompt, "Variables": variables}
        try:
            text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=prompt, **variables)
            cases.append(given | {"Text": text})
        except jinja2.TemplateError as error:
            cases.append(given | {"Error": str(error)})
    return cases


def language() -> list[dict[str, object]]:
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE()))
    messages = [{"role": "user", "content": "hi"}]
    return [
        {"Source": line, "Text": tokenizer.apply_chat_template(messages, chat_template=line, tokenize=False)}
        for line in (TEMPLATES / "language.txt").read_text(encoding="utf-8").splitlines()
    ]


def write_rows(path: Path, cases: list[dict[str, object]]) -> None:
    rows = ",\n".join(json.dumps(case, ensure_ascii=False) for case in cases)
    path.write_text(f"[\n{rows}\n]\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*")
    arguments = parser.parse_args()
    cases = []
    for path in sorted(TEMPLATES.glob("*.jinja")):
        tokens = {"bos_token": "<s>", "eos_token": "</s>"}
        cases += rendered(path.relative_to(TEMPLATES), path.read_text(encoding="utf-8"), tokens)
    for model in arguments.models:
        path = Path(hf_hub_download(model, "tokenizer_config.json"))
        config = json.loads(path.read_text(encoding="utf-8"))
        tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
        for case in rendered(path, config["chat_template"], {key: config[key] for key in ("bos_token", "eos_token")}):
            cases.append(case | {"IDs": tokenizer.encode(case["Text"], add_special_tokens=False).ids})
    write_rows(arguments.folder / "chat.json", cases)
    write_rows(arguments.folder / "language.json", language())


if __name__ == "__main__":
    main()
