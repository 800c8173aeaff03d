import io

import pytest
from rich.console import Console

from tocsin.cli import output
from tocsin.cli.follow import LogPrinter

ROW = ("7", "2027-01-31 06:00:00 UTC", "block 'load' failed: the warehouse is closed")


@pytest.fixture
def shown(monkeypatch, capsys):
    def at_width(width, rows, **options):
        console = Console(file=io.StringIO(), width=width, color_system=None)
        monkeypatch.setattr(output, "console", lambda: console)
        output.table(["Run", "Date", "Reason"], rows, **options)
        return capsys.readouterr().out.splitlines()[1:]

    return at_width


def test_long_text_folds_before_a_date_does(shown):
    assert shown(54, [ROW]) == [
        "7    2027-01-31 06:00:00 UTC  block 'load' failed: the",
        "                              warehouse is closed",
    ]


@pytest.mark.parametrize(("width", "preview"), [(80, f"  {ROW[2]}"), (44, "  block 'load' …"), (35, "")])
def test_a_preview_takes_the_room_that_is_left(shown, width, preview):
    assert shown(width, [ROW], cut_last=True) == [f"7    2027-01-31 06:00:00 UTC{preview}"]


def test_users_text_cannot_steer_the_terminal(shown):
    assert shown(80, [("[red]7", "", "\x1b[2J")])[0].split() == ["[red]7", "\ufffd[2J"]
    assert output.without_escapes("\x1b[31mred\x1b[0m \x1b]0;title\x07") == "red \ufffd]0;title\ufffd"


def test_on_a_terminal_a_log_is_shown_in_whole_labelled_lines(monkeypatch):
    terminal = Console(file=io.StringIO(), width=10, force_terminal=True, color_system=None)
    monkeypatch.setattr(output, "console", lambda stderr: terminal)
    printer = LogPrinter()
    for piece in ("10%\r100", "%\r\n\x1b[31ma line that is wider\x1b[0m\nunfin", "ished"):
        printer.write({"block": "load", "attempt": 1, "text": piece})
    printer.flush()

    assert terminal.file.getvalue() == "load | 100%\nload | a line that is wider\nload | unfinished\n"
