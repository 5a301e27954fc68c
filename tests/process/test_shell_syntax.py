"""Random scripts, whose commands and their places are known from how they were put together."""

import random
import subprocess

import pytest

from mttpy.process.builders import watching_builders
from mttpy.process.script_status import keeping_failure, stopping_at_failure
from mttpy.process.shell_syntax import simple_commands

ARGUMENTS = ["", "a", "'x; y | z'", '"$a && ${b:-)}"', "2>&1", "> out", "\\\n  more", "fi done", "$((1 << 2))", "a#b"]


class Script:
    """`facts` has each command's name, and whether it is in a condition, piped and in the background."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.facts = []
        self.text = self.statements(0, (False, False, False))

    def statements(self, depth, place):
        text = ""
        for _ in range(self.chance.randint(1, 2)):
            ending = self.chance.choice(["; ", "\n", " # it's | a note\n", " & "])
            own = (place[0], place[1], place[2] or "&" in ending)
            pipes = [self.pipe(depth, own) for _ in range(self.chance.randint(1, 2))]
            text += self.chance.choice([" && ", " || ", " &&\n"]).join(pipes) + ending
        return text

    def pipe(self, depth, place):
        parts = [self.command(depth, (place[0], True, place[2])) for _ in range(self.chance.choice([0, 0, 1]))]
        return " | ".join([*parts, self.command(depth, place)])

    def command(self, depth, place):
        forms = ["{{ {} }}", "( {} )", "for i in 1; do {} done", "case a in b|c) ;; (a) {};; esac", "if", "while"]
        form = self.chance.choice(forms) if self.chance.random() < 0.3 - depth / 10 else ""
        if form in ("if", "while"):
            condition = self.statements(depth + 1, (True, *place[1:]))
            body = self.statements(depth + 1, place)
            return f"if {condition} then {body} fi" if form == "if" else f"while {condition} do {body} done"
        if form:
            return form.format(self.statements(depth + 1, place))
        name = f"c{len(self.facts)}"
        self.facts.append((name, *place))
        return f"{self.chance.choice(['', 'A=1 ', 'A=(1 2) '])}{name} {self.chance.choice(ARGUMENTS)}"


@pytest.mark.parametrize("seed", range(100))
def test_each_command_is_found_in_its_place(seed):
    script = Script(seed)
    subprocess.run(["bash", "-n"], input=script.text, text=True, check=True)
    commands = [each for each in simple_commands(script.text) if each.name not in ("for", "case")]
    found = [
        (
            each.name,
            any(part.is_condition for part in each.outwards()),
            bool(each.rest_of_pipe()),
            each.is_in_background,
        )
        for each in commands
    ]
    assert found == script.facts


def test_wrong_syntax_is_left_to_the_shell():
    chance = random.Random(1)
    pieces = [
        *"(){};|&<>'\"`\n\\",
        "$(",
        "<<E",
        "E",
        "if",
        "fi",
        "case",
        "in",
        "esac",
        "function",
        "cc",
        "t",
        "''",
        "x=",
    ]
    for _ in range(3000):
        text = " ".join(chance.choices(pieces, k=chance.randint(1, 12))) + "\n"
        assert watching_builders(text).count("\n") == text.count("\n")
        assert keeping_failure(("bash",), text, "t", ())[1].count("\n") == text.count("\n")


@pytest.mark.parametrize("seed", range(100))
def test_a_watched_script_is_still_valid(seed):
    text = Script(seed).text
    program = random.Random(seed).choice(simple_commands(text)).name
    for watched in (
        keeping_failure(("bash",), text, program, ())[1],
        stopping_at_failure(("bash",), text, [program])[1],
    ):
        subprocess.run(["bash", "-n"], input=watched, text=True, check=True)
