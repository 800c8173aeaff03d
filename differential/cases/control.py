"""Which blocks run, and how often."""

from case import case

FAIL = "raise ValueError('boom')"


@case(ends="failed", allow_blocks_to_fail=True)
def allowed_failure(c):
    c.pipeline(
        c.python("bad", FAIL), c.show("after", "bad"), c.python("good", "return 1"), c.show("end", "good")
    )


@case(ends="failed", differs="are `upstream_failed`")
def after_a_failure(c):
    c.pipeline(c.python("bad", FAIL), c.show("after", "bad"))


@case()
def retries(c):
    body = "assert kwargs['retry']['attempts'] == 3"
    c.pipeline(c.python("load", body, retry_config={"retries": 2}), c.show("show", "load"))


@case(ends="failed", differs="`max_delay` caps each wait")
def retry_budget(c):
    c.pipeline(c.python("load", FAIL, retry_config={"retries": 4, "max_delay": 1}))


@case(ends="failed", differs="pipeline's `retry_config`")
def pipeline_retries(c):
    c.pipeline(c.python("load", FAIL), retry_config={"retries": 1})


@case(ends="failed")
def block_timeout(c):
    c.pipeline(c.python("load", "time.sleep(300)", top="import time", timeout=15))


@case()
def sensors(c):
    c.pipeline(
        c.python("load", "return 4"),
        c.python("wait", "return True", "sensor", ["load"]),
        c.show("show", "wait"),
    )


@case()
def conditionals(c):
    gates = [
        c.python("yes", "return args[0] == 4", "conditional", ["taken"]),
        c.python("no", "return False", "conditional", ["left"]),
    ]
    blocks = [c.python(name, "return 5", "transformer", ["load"]) for name in ("taken", "left")]
    c.pipeline(c.python("load", "return 4"), *blocks, c.show("join", "taken", "left"), conditionals=gates)


@case(ends="failed")
def callbacks(c):
    code = """
    @callback('success')
    def good(output, **kwargs):
        saw(kwargs | {'block_uuid': 'good'}, output, parent=kwargs['parent_block_uuid'])
    @callback('failure')
    def bad(output, **kwargs):
        saw(kwargs | {'block_uuid': 'bad'}, output, 'boom' in str(kwargs['__error']))
    """
    watchers = [c.code(f"on_{name}", code, "callback", [name]) for name in ("load", "bad")]
    c.pipeline(
        c.python("load", "return {'n': 1}"), c.python("bad", FAIL, "custom", ["load"]), callbacks=watchers
    )


@case()
def dynamic_blocks(c):
    items = "return [[{'n': 1}, {'n': 2}], [{'block_uuid': 'one', 'm': 10}, {'block_uuid': 'two', 'm': 20}]]"
    child = (
        "saw(kwargs, kwargs['m'], kwargs['dynamic_block_index'])\nreturn {'n': args[0]['n'] * kwargs['m']}"
    )
    c.pipeline(
        c.python("items", items, configuration={"dynamic": True}),
        c.python("child", child, "transformer", ["items"]),
        c.python(
            "last", "return args[0]['n']", "transformer", ["child"], configuration={"reduce_output": True}
        ),
        c.show("show", "last"),
    )


@case()
def dynamic_product(c):
    c.pipeline(
        c.python("a", "return [[1, 2]]", configuration={"dynamic": True}),
        c.python("b", "return [['x', 'y']]", configuration={"dynamic": True}),
        c.show("show", "a", "b"),
    )


@case()
def dynamic_names(c):
    body = "saw(kwargs, kwargs['block_uuid'], kwargs['dynamic_block_index'])\nreturn args[0]"
    c.pipeline(
        c.python(
            "items", "return [[5, 6], [{'block_uuid': 'five'}, {'size': 6}]]", configuration={"dynamic": True}
        ),
        c.python("child", body, "transformer", ["items"]),
        c.python("next", body, "transformer", ["child"]),
    )


@case(ends="failed", differs="a fault is not taken for a no")
def condition_error(c):
    gate = c.python("gate", FAIL, "conditional", ["gated"])
    c.pipeline(c.python("load"), c.show("gated", "load"), conditionals=[gate])


@case()
def callback_error(c):
    watcher = c.code(
        "watch", f"@callback('success')\ndef f(output, **kwargs):\n    {FAIL}", "callback", ["load"]
    )
    c.pipeline(c.python("load"), c.show("show", "load"), callbacks=[watcher])


@case()
def replicas(c):
    c.pipeline(
        c.python("a", "return 1"),
        c.python("b", "return 2"),
        c.python("double", "return args[0] * 2", "transformer", ["a"]),
        c.entry("copy", "transformer", ["b"], replicated_block=c.uuid("double")),
        c.show("show", "double", "copy"),
    )


@case()
def success_alert(c):
    c.pipeline(c.python("load"), notification_config={"alert_on": ["trigger_success"]})


@case(ends="failed")
def silenced_alert(c):
    c.pipeline(c.python("load", FAIL), notification_config={"teams_config": {"webhook_url": None}})
