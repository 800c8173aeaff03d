"""Running a command's text so that it stops at its first failure, in a pipe too."""

from __future__ import annotations

import os
import re
import shlex
import subprocess

from tocsin.runner.errors import BlockError

# `pipefail` alone would fail `sort rows | head -1`, now and then: the writer dies of SIGPIPE, status 141.
# So after such a pipe `-e` is off until the next command, and a shell that ends there exits with 0.
# Where a pipe is tested, there is no trap to excuse that; so one that ends in `grep -q` goes by grep alone.
# A writer that catches the signal and exits with 1, as Python does, cannot be told from one that failed.
# `export X=$(false)` has the status of `export`. So the substitution notes its failure in a file, and the
# next command does not start. A subshell knows that it is such a substitution by `$_`, which the declaration
# is yet to change. The note is void if `-e` lets a failure pass there, as it does where a command is tested.
# It all goes on one line, so that bash's messages count the script's own lines.
_BASH = r"""
_tocsin_excused= _tocsin_lenient= _tocsin_declaring= _tocsin_failure=;
_tocsin_failed() {
    [[ $- == *e* || $_tocsin_excused ]] || return 0;
    local status; _tocsin_failure=;
    for status; do [[ $status == 0 || $status == 141 ]] || _tocsin_failure=$status; done;
    [[ -z $_tocsin_failure ]] || { set -e; [[ " $* " != *" 141 "* ]] || exit "$_tocsin_failure"; return 0; };
    [[ $status == 0 && -z $_tocsin_excused ]] || return 0;
    set +e;
    _tocsin_excused=$BASH_COMMAND;
    [[ $BASH_SUBSHELL == 0 || $(trap -p EXIT) ]] || trap 'exit 0 # _tocsin' EXIT;
};
_tocsin_substituted() {
    trap - DEBUG ERR;
    [[ $2 != 0 && $2 != 141 && ($BASH_COMMAND != *'&&'* || $_tocsin_failure) ]] || return 0;
    (printf '\n%s' "$1:$2"; false; printf :passed) >> "$_tocsin_notes";
};
_tocsin_declarations() {
    local last=$_tocsin_declaring note;
    _tocsin_declaring=;
    [[ ! -s $_tocsin_notes ]] || while IFS= read -r note || [[ $note ]]; do
        [[ $note != "$last":+([0-9]) ]] || exit "${note#*:}";
    done < "$_tocsin_notes";
    [[ $last != "$((BASH_SUBSHELL - 1))"-* || $1 != "$_tocsin_word" ]] ||
        trap "{ _tocsin_substituted $last \"\$?\"; } 2>/dev/null" EXIT;
    [[ $BASH_COMMAND != @(export|local|declare|typeset|readonly)\ * ]] ||
        _tocsin_declaring=$BASH_SUBSHELL-${BASHPID-}-$SECONDS _tocsin_word=$1;
};
_tocsin_next() {
    [[ -z $_tocsin_declaring && $BASH_COMMAND != *=*[\(\`]* ]] || _tocsin_declarations "$1";
    if [[ $BASH_COMMAND == ?(e|f|z)grep*\ @(-*([[:alpha:]])q*([[:alpha:]])|--quiet|--silent)?(\ *) ]]; then
        [[ ! -o pipefail ]] || { set +o pipefail; _tocsin_lenient=1; };
    elif [[ $_tocsin_lenient ]]; then set -o pipefail; _tocsin_lenient=; fi;
    [[ $_tocsin_excused ]] || return 0;
    case $BASH_COMMAND in
        _tocsin_end) exit 0;;
        "$_tocsin_excused" | *_tocsin_script*) ;;
        *) set -e; _tocsin_excused=; [[ $(trap -p EXIT) != *'# _tocsin'* ]] || trap - EXIT;;
    esac;
};
_tocsin_end() { exit; };
trap '{ _tocsin_failed "${PIPESTATUS[@]}"; } 2>/dev/null' ERR;
trap '{ _tocsin_next "$_"; } 2>/dev/null' DEBUG;
shopt -s inherit_errexit 2>/dev/null;
set -eETo pipefail;
_tocsin_script=$1 _tocsin_notes=$2; shift 2;
eval "$_tocsin_script"; _tocsin_end
""".replace("\n", " ")


def command_for(script: str, notes_file: str) -> list[str]:
    """The shell may make `notes_file`, for itself."""
    if bash := _find("bash"):
        return [bash, "--norc", "-c", _BASH, "bash", script, notes_file]
    sh = _find("sh") or "/bin/sh"
    careful = [sh, "-e", "-o", "pipefail", "-c"]
    if subprocess.run([*careful, ":"], stderr=subprocess.DEVNULL, check=False).returncode == 0:
        return [*careful, script]
    if _has_pipe(script):
        raise BlockError(f"{sh} would not notice a failure inside the command's pipe; install bash")
    return [sh, "-e", "-c", script]


def pipes_python_into_head(script: str) -> bool:
    before_head = re.split(r"\|\s*head\b", script.replace("\\\n", ""))[:-1]
    return any(re.search(r"python|\.py\b", text.rpartition("\n")[2]) for text in before_head)


def _find(program: str) -> str | None:
    """Not `shutil.which`: the libraries that `shutil` loads would slow every fork."""
    places = (os.path.join(folder, program) for folder in os.get_exec_path())
    return next((place for place in places if os.path.isfile(place) and os.access(place, os.X_OK)), None)


def _has_pipe(script: str) -> bool:
    try:
        return any(word == "|" or ("$(" in word and "|" in word) for word in _words(script))
    except ValueError:
        return "|" in script


def _words(script: str) -> list[str]:
    return list(shlex.shlex(script, posix=True, punctuation_chars="|"))
