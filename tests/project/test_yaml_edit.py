import json
import random
import re
from functools import reduce
from itertools import count
from operator import getitem

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.project.yaml_edit import UneditableError, append, remove, set_value

SETS = {
    "trailing comment": ("a:   1   # why\nb:  2\n", ("a",), 5, "a:   5   # why\nb:  2\n"),
    "single quotes": ("a: 'x' # c\n", ("a",), "it's", "a: 'it''s' # c\n"),
    "double quotes": ('a: "x"\n', ("a",), "é🔔", 'a: "é🔔"\n'),
    "quotes too weak": ("a: 'x'\n", ("a",), "b\nc", 'a: "b\\nc"\n'),
    "quoted to number": ("a: '1'\n", ("a",), 1, "a: 1\n"),
    "item added": (
        "a: # t\n- x # 1\n# 2\n- y\n",
        ("a",),
        ["x", "n", "y", "z"],
        "a: # t\n- x # 1\n- n\n# 2\n- y\n- z\n",
    ),
    "item exchanged": ("a:\n- x # 1\n- y # 2\n", ("a",), ["n", "y"], "a:\n- n\n- y # 2\n"),
    "item mended": ("a:\n- ordres # 1\n", ("a",), ["orders"], "a:\n- orders # 1\n"),
    "items of a flow": ("a: [ x,  'y' ]\n", ("a",), ["n", "x", "y"], "a: [ n, x,  'y' ]\n"),
    "items of an alias": ("a: &l [x, y]\nb: *l\n", ("b",), ["n", "y"], "a: &l [x, y]\nb:\n- n\n- y\n"),
    "list renamed": (
        "a:\n  all: # 1\n  - x # 2\n",
        ("a",),
        {"any": ["x", "y"]},
        "a:\n  any: # 1\n  - x # 2\n  - y\n",
    ),
    "entry put in a list": (
        "a:\n  f: # 1\n    u: x # 2\n",
        ("a",),
        {"all": [{"f": {"u": "x"}}, "y"]},
        "a:\n  all:\n  - f: # 1\n      u: x # 2\n  - y\n",
    ),
    "one is not true": ("a: 1\n", ("a",), True, "a: true\n"),
    "equal value": ("a: {b: 0x10,  c: [ x ]}\n", ("a",), {"c": ["x"], "b": 16}, "a: {b: 0x10,  c: [ x ]}\n"),
    "equal timestamp": ("a: 2027-01-01\n", ("a",), "2027-01-01", "a: 2027-01-01\n"),
    "impossible date": ("a: 2027-02-30\nb: .nan\n", ("c",), 1, "a: 2027-02-30\nb: .nan\nc: 1\n"),
    "key on the dash's line": ("- a: 1\n  b: 2\n", (0, "a"), {"c": 3}, "- a:\n    c: 3\n  b: 2\n"),
    "new key": ("- a: 1 # c\n\n# d\n- a: 2\n", (0, "b"), 3, "- a: 1 # c\n  b: 3\n\n# d\n- a: 2\n"),
    "after inner comments": ("a:\n  b: 1\n  # c\n# d\n", ("e",), 2, "a:\n  b: 1\n  # c\ne: 2\n# d\n"),
    "missing parents": ("a:\n    b: 1\n", ("c", "d", "e"), 2, "a:\n    b: 1\nc:\n    d:\n        e: 2\n"),
    "empty value": ("a:  # c\nb: 1\n", ("a",), 2, "a: 2  # c\nb: 1\n"),
    "empty parent": ("a:  # c\nb: 1\n", ("a", "d"), 2, "a:  # c\n  d: 2\nb: 1\n"),
    "null parent": ("a: null # c\n", ("a", "d"), 2, "a: # c\n  d: 2\n"),
    "empty mapping": ("a: {}\n", ("a", "d"), 2, "a:\n  d: 2\n"),
    "mapping by its differences": (
        "a:\n  # b\n  b: 1 # one\n  c: 2\n  d: 3 # three\n",
        ("a",),
        {"e": 5, "d": 4, "b": 1},
        "a:\n  # b\n  b: 1 # one\n  d: 4 # three\n  e: 5\n",
    ),
    "no key in common": ("a:\n  on: 1\n", ("a",), {"on": 1}, "a:\n  'on': 1\n"),
    "collection to scalar": ("a: # c\n- 1\n- 2\n# d\nb: 1\n", ("a",), None, "a: null # c\n# d\nb: 1\n"),
    "block list": ("a:\n  - 1\n  - 2\nb: 1\n", ("a",), [3], "a:\n  - 3\nb: 1\n"),
    "flow list": ("a: [x] # c\n", ("a",), ["y", "1,2"], "a: [y, '1,2'] # c\n"),
    "flow value": ("- {a: x, b: y}\n", (0, "a"), "0,30 * * * *", "- {a: '0,30 * * * *', b: y}\n"),
    "flow key": ("- { a: x } # c\n", (0, "b", "c"), "d\ne", '- { a: x, b: {c: "d\\ne"} } # c\n'),
    "flow empty value": ("{a: , b}", ("a",), 1, "{a: 1, b}"),
    "flow bare key": ("{a: , b}", ("b",), 1, "{a: , b: 1}"),
    "json": ('{\n  "a": 1\n}\n', ("b",), {"c": ["d"]}, '{\n  "a": 1,\n  "b": {"c": ["d"]}\n}\n'),
    "new lines of text": ("- a: x # c\n", (0, "a"), "é\n\nb", "- a: |- # c\n    é\n\n    b\n"),
    "literal": ("a: | # c\n  x\n\nb: 1\n", ("a",), "y\nz\n", "a: | # c\n  y\n  z\n\nb: 1\n"),
    "folded": ("a: >-\n  x\n  y\nb: 1\n", ("a",), "z", "a: >-\n  z\nb: 1\n"),
    "literal to number": ("a: | # c\n  # text\nb: 1\n", ("a",), 2, "a: 2 # c\nb: 1\n"),
    "comment a literal would swallow": ("a: x\n  # c\n", ("a",), "y\nz", 'a: "y\\nz"\n  # c\n'),
    "after a literal": ("a: |\n  x\n\n# c\n", ("b",), 1, "a: |\n  x\nb: 1\n\n# c\n"),
    "after kept blank lines": ("a: |+\n  x\n\n", ("b",), 1, "a: |+\n  x\n\nb: 1\n"),
    "after an unfinished literal": ("a: |\n  x", ("b",), 1, "a: |-\n  x\nb: 1"),
    "wrapped scalar": ("a: 'x\n  y' # c\nb: 1\n", ("a",), "z", "a: 'z' # c\nb: 1\n"),
    "bom and astral": ("\ufeffé: 🔔🔔\nb: [🔔, 1]\n", ("b", 1), 2, "\ufeffé: 🔔🔔\nb: [🔔, 2]\n"),
    "crlf": ("a: 1 # c\r\n", ("b", "c"), "x\ny", "a: 1 # c\r\nb:\r\n  c: |-\r\n    x\r\n    y\r\n"),
    "no final newline": ("a: 1", ("b",), 2, "a: 1\nb: 2"),
    "markers": ("---\na: 1\n...\n", ("b",), 2, "---\na: 1\nb: 2\n...\n"),
    "duplicate key": ("a: 1\na: 2\n", ("a",), 3, "a: 1\na: 3\n"),
    "unused anchor": ("a: &x 1\n", ("a",), 2, "a: &x 2\n"),
    "alias itself": ("a: &x {b: 1}\nc: *x # d\n", ("c",), {"b": 2}, "a: &x {b: 1}\nc: # d\n  b: 2\n"),
    "after an alias": ("a: &x 1\nb: *x\n", ("c",), 2, "a: &x 1\nb: *x\nc: 2\n"),
    "merged key": ("- &x {a: 1}\n- <<: *x\n", (1, "a"), 2, "- &x {a: 1}\n- <<: *x\n  a: 2\n"),
    "below a merged key": (
        "- &x {a: {b: 1, c: 2}}\n- {<<: *x}\n",
        (1, "a", "b"),
        3,
        "- &x {a: {b: 1, c: 2}}\n- {<<: *x, a: {b: 3, c: 2}}\n",
    ),
}

REMOVALS = {
    "key": ("a: 1 # a\n# b\nb: 2\n", ("a",), "# b\nb: 2\n"),
    "missing key": ("a: 1\n", ("b", "c"), "a: 1\n"),
    "missing item": ("- 1\n", (1,), "- 1\n"),
    "item": ("- a # a\n- b: 1\n  # b\n  c: 2\n\n# d\n- d\n", (1,), "- a # a\n\n# d\n- d\n"),
    "item below its dash": ("- # a\n  a: 1\n- b\n", (0,), "- b\n"),
    "key on the dash's line": ("- a: 1 # a\n  b: 2\n", (0, "a"), "- b: 2\n"),
    "comment below the dash": ("- a: 1\n  # b\n  b: 2\n", (0, "a"), "- # b\n  b: 2\n"),
    "last item": ("a: # c\n  # d\n  - b: 1\n# e\n", ("a", 0), "a: [] # c\n  # d\n# e\n"),
    "last key": ("- a: 1\n- b\n", (0, "a"), "- {}\n- b\n"),
    "last key of the document": ("# c\na: 1\n", ("a",), "# c\n{}\n"),
    "literal": ("a: |\n  # text\n# b\nb: 1\n", ("a",), "# b\nb: 1\n"),
    "comment a literal would swallow": ("a: |\n  x\nb:\n  c: 1\n  # d\n", ("b",), "a: |\n  x\n# d\n"),
    "flow first": ("{a: 1, b: 2}", ("a",), "{b: 2}"),
    "flow last": ("{a: 1, b: 2}", ("b",), "{a: 1}"),
    "flow only": ("a: [1] # c\n", ("a", 0), "a: [] # c\n"),
    "flow lines": ("[\n  a, # a\n  b # b\n]\n", (1,), "[\n  a # a\n]\n"),
    "json": ('{\n  "a": 1,\n  "b": 2\n}', ("a",), '{\n  "b": 2\n}'),
    "bom and crlf": ("\ufeffa: 1\r\nb: 2\r\n", ("a",), "\ufeffb: 2\r\n"),
    "no final newline": ("a: 1\nb: 2", ("b",), "a: 1\n"),
    "alias": ("- &x {a: 1}\n- *x\n- b\n", (1,), "- &x {a: 1}\n- b\n"),
}

APPENDS = {
    "unindented": ("t:\n- a: 0 # c\n# d\n", "t:\n- a: 0 # c\n- a: 1\n  b: 2\n# d\n"),
    "indented": ("t:\n    -   a: 0\nu: 1\n", "t:\n    -   a: 0\n    -   a: 1\n        b: 2\nu: 1\n"),
    "empty text": ("", "t:\n- a: 1\n  b: 2\n"),
    "only a bom": ("\ufeff", "\ufefft:\n- a: 1\n  b: 2\n"),
    "only a comment": ("# c", "# c\nt:\n- a: 1\n  b: 2\n"),
    "only markers": ("---\n# c\n...\n", "---\n# c\nt:\n- a: 1\n  b: 2\n...\n"),
    "null": ("t:\r\n", "t:\r\n- a: 1\r\n  b: 2\r\n"),
    "empty list": ("t: [] # c\n", "t: # c\n- a: 1\n  b: 2\n"),
    "empty list with a comment": ("t: [ # c\n ]\n", "t: [{a: 1, b: 2} # c\n ]\n"),
    "missing list": ("u:\n  - 1\n", "u:\n  - 1\nt:\n  - a: 1\n    b: 2\n"),
    "flow": ("t: [x]\n", "t: [x, {a: 1, b: 2}]\n"),
    "flow lines": ("t: [\n  x, # c\n]\n", "t: [\n  x, # c\n  {a: 1, b: 2},\n]\n"),
    "json": ('{"t": []}', '{"t": [{"a": 1, "b": 2}]}'),
}

AWKWARD_TEXTS = ["@daily", "*/5 * * * *", "no", "010", "2027-01-01", "", " a", "a: b", "a # b", "null", "<<"]
AWKWARD_TEXTS += ["=", "a\n", "a\n\n", "\n", " a\nb", "a \nb", "a\r\nb", "a\tb", "é🔔\u2028", "word " * 40]


@pytest.mark.parametrize(("before", "path", "value", "after"), SETS.values(), ids=SETS)
def test_set_value(before, path, value, after):
    assert set_value(before, path, value) == after


@pytest.mark.parametrize(("before", "path", "after"), REMOVALS.values(), ids=REMOVALS)
def test_remove(before, path, after):
    assert remove(before, path) == after


@pytest.mark.parametrize(("before", "after"), APPENDS.values(), ids=APPENDS)
def test_append(before, after):
    assert append(before, ("t",), {"a": 1, "b": 2}) == after


@pytest.mark.parametrize("before", ["a: x\n", "a: 'x'\n", 'a: "x"', "a: |\n  x\n", "a: >\n  x", "{a: x}", ""])
def test_text_comes_back_as_the_same_text(before):
    for text in AWKWARD_TEXTS:
        assert yaml.safe_load(set_value(before, ("a",), text)) == {"a": text}


SHARED = "a: &x {b: 1, l: &y [1]}\nc: *x\nd: {<<: *x, b: 2}\ne: *y\nf: text\n"


@pytest.mark.parametrize(
    ("edit", "arguments", "message"),
    [
        (set_value, (("a", "b"), 2), "Cannot change a.b: .* anchor"),
        (set_value, (("c", "b"), 2), r"alias \*x"),
        (append, (("e",), 2), r"alias \*y"),
        (remove, (("a",),), "anchor"),
        (remove, (("d", "l"),), "merge"),
        (remove, (("d", "b"),), "merge"),
        (set_value, (("f", "g"), 1), "no place for 'g'"),
        (set_value, (("e", 1), 1), "no place for 1"),
        (append, (("f",), 1), "not a list"),
        (remove, ((),), "the document"),
    ],
)
def test_refusals(edit, arguments, message):
    with pytest.raises(UneditableError, match=message):
        edit(SHARED, *arguments)


# A comment of the form `#@path` names the entry it belongs to; `#@` alone belongs to the document.
DOCUMENTS = [
    """\
#@
t: #@t
- a: é🔔 #@t.0.a
  #@t.0
  b: #@t.0.b
    c: 'x' #@t.0.b.c
    d: #@t.0.b.d
  c: | #@t.0.c
    text

#@t
- a: [1, 2] #@t.1.a
  b: #@t.1.b
  - x #@t.1.b.0
  - - y
    - z
#@
u: {} #@u
""",
    """\
---
t: #@t
    -   a: "x" #@t.0.a
        b: >- #@t.0.b
            some
            text
    #@t
    - {a: 1, b: {c: , d: []}} #@t.1
    -
        a: null #@t.2.a
#@
...
""",
    """\
{ #@
  t: [ #@t
    {a: 1, b: [x, y]}, #@t.0
    #@t
    z, #@t.1
  ],
  u: 1 #@u
}
""",
    json.dumps({"t": [{"a": "x", "b": {"c": None}}, {"a": []}], "u": 1}, indent=2) + "\n",
]
KEYS = st.sampled_from(["a", "b", "c", "no", "x y"])
VALUES = st.recursive(
    st.sampled_from([None, True, 7, 1.5, 1e20, *AWKWARD_TEXTS]) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


def paths_in(data, path=()):
    if isinstance(data, dict | list):
        for step in data if isinstance(data, dict) else range(len(data)):
            yield (*path, step)
            yield from paths_in(data[step], (*path, step))


@settings(max_examples=400)
@given(st.sampled_from(DOCUMENTS), st.sampled_from(["\n", "\r\n"]), st.booleans(), VALUES, st.data())
def test_random_edits_keep_the_data_and_the_comments(document, newline, final_newline, value, data):
    before = (document if final_newline else document.rstrip()).replace("\n", newline)
    expected = yaml.safe_load(before)
    path = data.draw(st.sampled_from(list(paths_in(expected))))
    parent = reduce(getitem, path[:-1], expected)
    target, action = parent[path[-1]], data.draw(st.sampled_from(["set", "remove", "grow"]))
    name = "#@" + ".".join(map(str, path))
    comments = re.findall(r"#@\S*", before)
    if action == "remove":
        after = remove(before, path)
        del parent[path[-1]]
        comments = [comment for comment in comments if not comment.startswith(name)]
    elif action == "grow" and isinstance(target, list):
        after = append(before, path, value)
        target.append(value)
    elif action == "grow" and isinstance(target, dict):
        after = set_value(before, (*path, "new"), value)
        target["new"] = value
    else:
        after = set_value(before, path, value)
        parent[path[-1]] = value
        inside = name if isinstance(target, dict | list) else name + "."
        comments = [comment for comment in comments if not comment.startswith(inside)]

    assert (json.loads if document.startswith('{\n  "') else yaml.safe_load)(after) == expected
    remaining = iter(re.findall(r"#@\S*", after))
    assert all(comment in remaining for comment in comments)
    assert set(re.findall(r"\r?\n", after)) == {newline}


def grown(rng, names, depth):
    """Mappings and lists in turn. Each name is used once, and is like no other."""
    if depth == 0 or (depth < 3 and rng.random() < 0.3):
        return next(names)
    parts = [grown(rng, names, depth - 1) for _ in range(rng.randint(1, 3))]
    return parts if depth % 2 else {next(names): part for part in parts}


@pytest.mark.parametrize("seed", range(3))
def test_a_value_that_is_sent_whole_changes_only_the_lines_that_differ(seed):
    rng = random.Random(seed)
    for _ in range(50):
        names = (f"n{rng.getrandbits(64):x}" for _ in count())
        data = {"top": grown(rng, names, 4)}
        plain = yaml.safe_dump(data, sort_keys=False, indent=rng.choice([2, 4]))
        lines = [f"{line}  # {number}" for number, line in enumerate(plain.splitlines())]
        for _ in range(rng.randint(1, 3)):
            path = rng.choice(list(paths_in(data))[1:])
            parent = reduce(getitem, path[:-1], data)
            if rng.random() < 0.4 and len(parent) > 1 and isinstance(parent[path[-1]], str):
                del parent[path[-1]]
            elif isinstance(parent, list):
                parent.insert(rng.randint(0, len(parent)), grown(rng, names, rng.choice([0, 2])))
            else:
                parent[next(names)] = grown(rng, names, 1)

        after = set_value("\n".join(lines) + "\n", ("top",), data["top"])

        assert yaml.safe_load(after) == data
        kept = [line for line in lines if all(name in after for name in re.findall(r"n\w+", line))]
        remaining = (line.lstrip(" -") for line in after.splitlines())
        assert all(line.lstrip(" -") in remaining for line in kept), after
