"""Sensors, conditions, callbacks and dynamic blocks in real processes, for each kind of block."""

import json

import pytest

from tests.runner.test_mage_blocks import block
from tests.support.live import last_error
from tests.support.project import command, function
from tocsin.runner import items
from tocsin.runner.errors import BlockError
from tocsin.runner.log_file import LogFile


def statuses(run):
    return {each.name: each.status for each in run.blocks}


def test_functions_and_commands_fan_out_gather_and_report(project, live):
    project.write(
        "steps.py",
        """
        class Heavy:
            def __reduce__(self):
                return print, ("loaded another item",)

        def shops(): return {"eu": 2, "us": "x" * 5000, "odd:one": [Heavy(), 1]}
        def size(shop, block_uuid, dynamic_block_index):
            return block_uuid, dynamic_block_index, len(str(shop))
        def total(sizes, earlier): print(sizes, earlier)
        def tell(output, parent_block_uuid, parent_status): print(parent_block_uuid, parent_status, output)
        """,
    )
    project.pipeline(
        "etl",
        function("shops", "steps:shops", dynamic=True),
        function("size", "steps:size", ["shops"], reduce_output=True),
        function("tell", "steps:tell", watches="size"),
        command("is_late", "test -e late"),
        command("hurry", "true", when={"is_late": True}),
        function("total", "steps:total", ["size"], reads=["is_late"]),
        command("context", "cat $TOCSIN_CONTEXT", ["size"], reads=["hurry"]),
    )
    run = live.run()

    sizes = [("size:eu", 0, 1), ("size:us", 1, 5000), ("size:odd_one", 2, 9)]
    late = {"is_late": {"status": "completed", "error": None, "attempts": 1, "output": False}}
    assert live.log(run, "total") == f"{sizes} {late}\n"
    assert live.log(run, "tell:eu") == "size:eu completed ('size:eu', 0, 1)\n"
    assert live.log(run, "size:eu") + live.log(run, "size:us") == ""
    context = json.loads(live.log(run, "context"))
    assert (context["inputs"]["size"][0], context["earlier"]["hurry"]["status"]) == (
        ["size:eu", 0, 1],
        "excluded",
    )


def test_a_sensor_s_checks_share_one_log_and_a_broken_check_fails_it(project, live):
    looks = "echo looking; echo >> looks; test $(wc -l < looks) -ge 3"
    project.pipeline(
        "etl", command("wait", looks, check_every=0.01), command("broken", "exit 2", ["wait"], check_every=1)
    )
    run = live.run()

    assert (live.log(run, "wait"), run.blocks[0].checks) == ("looking\n" * 3, 3)
    assert last_error(run, "broken") == "the command exited with code 2"


def test_a_log_that_is_continued_keeps_to_its_limit(tmp_path):
    path = tmp_path / "log"
    for check in range(200):
        log = LogFile(str(path), 1000, is_continued=check > 0)
        log.write(f"check {check} found nothing\n".encode())
        log.close()

    text = path.read_text()
    assert (text[:8], text[-24:]) == ("check 0 ", "check 199 found nothing\n")
    assert len(text) < 1100


def test_mage_s_dynamic_replicated_and_sensor_blocks(project, live):
    fan = (
        "@data_loader\ndef f(): return [[[1], [2, 3]], [{'block_uuid': 'one', 'unit': 'kg'}, {'unit': 'g'}]]"
    )
    each = "@transformer\ndef f(item, **kw): return f\"{item} {kw.get('unit')} {kw['dynamic_block_index']}\""
    project.pipeline(
        "etl",
        block(project, "nested/fan", fan, configuration={"dynamic": True}),
        block(project, "each", each, "transformer", ["nested/fan"]),
        {"uuid": "copy", "replicated_block": "each", "upstream_blocks": ["each"]}
        | {"configuration": {"reduce_output": True}},
        block(project, "ready", "@sensor\ndef f(*args, **kwargs): return True", "sensor"),
        block(
            project, "show", "@custom\ndef f(*args): print(args, copy == df_1)", "custom", ["copy", "ready"]
        ),
    )
    run = live.run()

    assert [item.name for item in run.blocks[1].items] == ["each:one", "each:1"]
    assert live.log(run, "show") == "(['[1] kg 0 None 0', '[2, 3] g 1 None 1'], []) True\n"


def test_mage_s_conditionals_and_callbacks(project, live):
    callbacks = """
        @callback
        def bare(data, **kw): print("bare", data, kw["parent_block_uuid"], kw["pipeline_run"].id)
        @on_success
        def older(**kw): print("older")
        @callback("failure")
        def failure(data, **kw): print("failure", data, kw["__error"])
        @callback("cancelled")
        def cancelled(data, **kw): print("cancelled")
    """
    project.write("callbacks/tell.py", callbacks)
    project.write("conditionals/big.py", "@condition\ndef f(n, **kw): return n > 1")
    project.pipeline(
        "etl",
        block(project, "load", "@data_loader\ndef f(): return 2"),
        block(project, "halve", "@custom\ndef f(n): return n // 2", "custom", ["load"]),
        block(project, "again", "@custom\ndef f(n): return n // 2", "custom", ["halve"]),
        command("last", "exit 3", reads=["again", "halve"]),
        conditionals=[{"uuid": "big", "upstream_blocks": ["halve", "again"]}],
        callbacks=[{"uuid": "tell", "upstream_blocks": ["halve", "last"]}],
    )
    run = live.run()

    assert [statuses(run)[name] for name in ("halve", "again", "last")] == [
        "completed",
        "condition_failed",
        "failed",
    ]
    assert live.log(run, "tell (halve)") == "bare 1 halve 1\nolder\n"
    assert live.log(run, "tell (last)") == "failure [] the command exited with code 3\n"


def test_items_get_distinct_printable_names():
    metadata = [{"block_uuid": name} for name in ("a", "a", "a_1", "4", None, "x\ny:\ud800")]
    found = items.of_mage_outputs([list("uvwxyz"), metadata], 10)
    assert items.labels_for([item.name for item in found]) == ["a", "a_1", "a_1_2", "4", "4_4", "x_y__"]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (range(10**12), "it returned 1,000,000,000,000 items, and the limit is 10"),
        ("text", "must return a list of items, not str"),
        (None, "must return a list of items, not NoneType"),
    ],
)
def test_what_is_not_a_short_list_is_refused(output, cause):
    with pytest.raises(BlockError, match=cause):
        items.of_output(output, 10)


def test_a_mage_block_that_returns_a_flat_list_is_told_to_wrap_it():
    with pytest.raises(BlockError, match="put its list inside another"):
        items.of_mage_outputs([1, 2, 3], 10)
