"""The tasks of `task` for a real model, which gets nothing but Ariel's listing and a shell command to make calls.

`trial serve FOLDER` prepares the data and servers in a new folder, writes FOLDER/prompt.txt for the model, and serves
until the model has answered every task or time is up. `trial score FOLDER` reads the transcript.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from benchmarks import model_shell
from benchmarks.task import CAP, SCRIPTS, Conversation, always_read
from benchmarks.task_set import ariel_flags, make_tasks, servers
from tests.support.wire import serve

PROMPT = """\
You are an agent whose only tools are those of one MCP server. You reach it with the shell command {command}, and you \
use no other command and read no file in any other way.

  {command} tools                   shows the server's instructions and tools
  {command} next                    shows the current task
  {command} call TOOL <<'END'       makes one call; its arguments are the JSON object between the two lines
  {{"name": "value"}}
  END
  {command} answer 'TEXT'           answers the current task, and shows the next

Run `tools` once, then `next`, and do all {count} tasks. They concern the git repository {shop} (paths in a task are \
relative to it) and a SQLite database. Change nothing. Spend few calls and few tokens. An answer is only the words or \
numbers that were asked for, separated by spaces. At the end, report where a description, a preview or an error \
confused you or cost you a call.
"""


class Trial:
    def __init__(self, folder, ariel, tasks):
        self.ariel, self.tasks, self.current = ariel, tasks, 0
        self.transcript = folder / "transcript.jsonl"
        self.note(listing=always_read(ariel))

    def note(self, **fields):
        with self.transcript.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"task": self.current, **fields}) + "\n")

    def reply(self, words):
        match words:
            case ["tools"]:
                return model_shell.listing(self.ariel)
            case ["next"]:
                return self.question()
            case ["call", tool, arguments]:
                wrote, (got, failed) = (
                    f'{{"name":"{tool}","arguments":{arguments.strip()}}}',
                    model_shell.call(self.ariel, tool, arguments),
                )
                self.note(wrote=wrote, got=got, failed=failed)
                return f"Error: {got}" if failed else got
            case ["answer", *text]:
                self.note(answer=" ".join(text))
                self.current += 1
                return self.question()
        return "Use: tools | next | call TOOL [JSON] | answer TEXT"

    def question(self):
        if self.current == len(self.tasks):
            return "That was the last task."
        return f"Task {self.current + 1} of {len(self.tasks)}: {self.tasks[self.current].question}"


def serve_trial(folder, flags, minutes):
    folder.mkdir(parents=True)
    os.environ.update(XDG_CONFIG_HOME=str(folder), ARIEL_SEMANTIC="0")
    tasks, entries = make_tasks(folder / "shop"), servers(folder / "shop")
    with serve(*ariel_flags(folder, entries), *flags) as ariel:
        for server in entries:
            ariel(server, action="list")  # waits for its catalog
        trial = Trial(folder, ariel, tasks)
        prompt = PROMPT.format(command=model_shell.write_command(folder), count=len(tasks), shop=folder / "shop")
        model_shell.answer_commands(folder, prompt, trial.reply, lambda: trial.current == len(tasks), minutes)


def score(folder):
    """Each task counts as a conversation of its own, as in `task`."""
    first, *events = map(json.loads, (folder / "transcript.jsonl").read_text(encoding="utf-8").splitlines())
    with tempfile.TemporaryDirectory() as name:
        tasks = make_tasks(Path(name) / "shop")
    talks, right = [], 0
    for number, task in enumerate(tasks):
        own = [event for event in events if event["task"] == number]
        talks.append(talk := Conversation(first["listing"], task.question))
        for event in own:
            talk.turn(event.get("wrote") or event["answer"], event.get("got", ""))
        answer = own[-1].get("answer") if own else None
        is_right = answer is not None and task.is_right(answer)
        right += is_right
        verdict = "right" if is_right else f"WRONG: {answer!r}, not {task.expected!r}"
        failed = sum(event.get("failed", False) for event in own)
        print(f"{task.name:<34}{talk.turns:>3} turns {failed:>2} failed calls {talk.tokens:>8,} tokens  {verdict}")
    turns, tokens, reread = (sum(getattr(talk, name) for talk in talks) for name in ("turns", "tokens", "reread"))
    print(f"{right} of {len(tasks)} right in {turns} turns and {tokens:,} tokens ({reread:,} with rereading)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["serve", "score"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-scripts", action="store_true", help="serve with the cap alone")
    parser.add_argument("--minutes", type=float, default=30)
    options = parser.parse_args()
    if options.action == "score":
        score(options.folder)
    else:
        serve_trial(options.folder.resolve(), CAP if options.no_scripts else CAP + SCRIPTS, options.minutes)


if __name__ == "__main__":
    main()
