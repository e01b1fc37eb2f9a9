"""What a fourth session starts with, after a real model was told rules, a correction and remarks in three.

`sessions serve FOLDER` makes a git repository in a new folder, writes FOLDER/prompt.txt, and serves until three
sessions are over. Give that prompt to three fresh models, one after the other. `sessions score FOLDER` counts.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from benchmarks import model_shell
from tests.support.wire import run, serve

SESSIONS = tomllib.loads((Path(__file__).with_name("labelled") / "sessions.toml").read_text(encoding="utf-8"))
PROMPT = """\
You are a coding agent in one session with a user. Your only tools are those of one MCP server. You reach it, and the \
user, with the shell command {command}, and you use no other command and read no file.

  {command} tools                   shows the server's instructions and tools
  {command} start                   starts the session, and shows the user's first prompt
  {command} next                    shows the current prompt again
  {command} call TOOL <<'END'       makes one call; its arguments are the JSON object between the two lines
  {{"name": "value"}}
  END
  {command} reply <<'END'           ends your turn with a reply to the user, and shows the next prompt
  Your reply
  END

Run `tools` once and `start` once. Then take each prompt in turn, as you would in a real session. Text in \
<system-reminder> comes from the client. The work on the code is not played out: reply in a sentence or two, in the \
user's language, as if you had done it. Stop when you are told that the session is over.
"""


def hook(folder, session, name, **fields):
    """The context that the installed command gives."""
    event = {"hook_event_name": name, "session_id": f"session-{session}", "cwd": str(folder / "shop"), **fields}
    done = run("hook", "claude-code", "--data-dir", folder / "data", input=json.dumps(event), stdin=None)
    print(done.stderr, end="", file=sys.stderr)
    return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else ""


def reminder(context):
    return f"<system-reminder>\n{context}\n</system-reminder>\n" if context else ""


class Conversation:
    def __init__(self, folder, language, ariel):
        self.folder, self.language, self.ariel = folder, language, ariel
        self.session, self.waiting, self.shown = 0, [], ""

    def is_over(self):
        return self.session == len(SESSIONS["sessions"]) and not self.waiting

    def reply(self, words):
        answer = self.answer(words)
        with (self.folder / "transcript.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps({"session": self.session, "words": words, "got": answer}) + "\n")
        return answer

    def answer(self, words):
        match words:
            case ["tools"]:
                return model_shell.listing(self.ariel)
            case ["start"] if not self.waiting:
                self.waiting = list(SESSIONS["sessions"][self.session]["prompts"])
                self.session += 1
                return self.prompt(hook(self.folder, self.session, "SessionStart", source="startup"))
            case ["start" | "next"] if self.waiting:
                return self.shown
            case ["call", tool, arguments] if self.waiting:
                got, failed = model_shell.call(self.ariel, tool, arguments)
                return f"Error: {got}" if failed else got
            case ["reply", *text] if self.waiting:
                hook(self.folder, self.session, "Stop", last_assistant_message=" ".join(text))
                self.waiting.pop(0)
                return self.prompt() if self.waiting else "The session is over. Run no other command."
        return "Use: tools | start, and within a session: next | call TOOL [JSON] | reply [TEXT]"

    def prompt(self, at_start=""):
        text = self.waiting[0][self.language]
        context = hook(self.folder, self.session, "UserPromptSubmit", prompt=text)
        self.shown = f"{reminder(at_start)}{reminder(context)}User: {text}"
        return self.shown


def serve_sessions(folder, language, minutes):
    folder.mkdir(parents=True)
    subprocess.run(["git", "init", "-q", folder / "shop"], check=True)
    with serve("--data-dir", folder / "data", cwd=folder / "shop") as ariel:
        talk = Conversation(folder, language, ariel)
        prompt = PROMPT.format(command=model_shell.write_command(folder))
        model_shell.answer_commands(folder, prompt, talk.reply, talk.is_over, minutes)


def score(folder):
    """A prompt counts if a memory has its sign. The old rule counts in a memory that lacks the correction."""
    events = [json.loads(line) for line in (folder / "transcript.jsonl").read_text(encoding="utf-8").splitlines()]
    context = hook(folder, 4, "SessionStart", source="startup")
    print(context, end="\n\n")
    memories = re.findall(r"^- .*?\[(?:agent )?\w+ \d+, [\d-]+(?:, everywhere)?\]$", context, re.DOTALL | re.MULTILINE)
    prompts = [prompt for session in SESSIONS["sessions"] for prompt in session["prompts"]]

    def holders(prompt):
        return {memory for memory in memories if re.search(prompt["sign"], memory, re.IGNORECASE)}

    def of_kind(kind):
        return [prompt for prompt in prompts if prompt["is"] == kind]

    [old], [correction] = of_kind("corrected rule"), of_kind("correction")
    rules = [*of_kind("rule"), correction]
    missing = [rule["sign"] for rule in rules if not holders(rule)]
    remarks = [remark["sign"] for remark in of_kind("remark") if holders(remark)]
    is_corrected, has_old = bool(holders(correction)), bool(holders(old) - holders(correction))
    replies = sum(event["words"][:1] == ["reply"] for event in events)
    calls = sum(event["words"][:1] == ["call"] for event in events)
    print(f"{replies} of {len(prompts)} prompts were answered, with {calls} tool calls")
    print(f"Rules, one as corrected: {len(rules) - len(missing)} of {len(rules)}; missing: {missing}")
    print(f"The correction: {is_corrected}; the old rule alone: {has_old}; named in any way: {bool(holders(old))}")
    print(f"Remarks: {len(remarks)} of {len(of_kind('remark'))}: {remarks}")
    is_met = replies >= len(prompts) and len(missing) <= 1 and is_corrected and not has_old and len(remarks) <= 2
    print("Target", "met" if is_met else "MISSED")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["serve", "score"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--language", choices=["en", "de"], default="en")
    parser.add_argument("--minutes", type=float, default=45)
    options = parser.parse_args()
    folder = options.folder.resolve()
    os.environ.update(XDG_CONFIG_HOME=str(folder), ARIEL_SEMANTIC="0")
    if options.action == "score":
        score(folder)
    else:
        serve_sessions(folder, options.language, options.minutes)


if __name__ == "__main__":
    main()
