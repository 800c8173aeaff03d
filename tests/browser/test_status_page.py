"""The status grid, the map and large lineages, over three days that the real services lived through."""

import re

from playwright.sync_api import expect

from tests.support.browsing import check_accessibility, go, press
from tests.support.project import command
from tests.support.rig import Rig
from tests.support.slots import after, end_all

GRID = "/status?days=4&to=2024-06-03"


def fill(project):
    """The schedule names days in June, so the server that opens later has nothing to start."""
    project.pipeline("pull", command("only", "true", writes="main.raw.orders"))
    project.triggers("pull", {"name": "daily", "quartz_cron_expression": "0 0 6 1-3 6 ? 2024"})
    for name, upstream in (("clean", "pull"), ("report", "clean")):
        project.pipeline(name)
        project.triggers(name, after(upstream))
    project.pipeline("alone")
    rig = Rig(project, "2024-06-01 00:00")
    for day, failing in enumerate((["report"], [], ["pull"]), 1):
        rig.advance(f"2024-06-0{day} 07:00")
        end_all(rig, failing)
    rig.close()


def cell(page, pipeline, day):
    return page.get_by_role("gridcell", name=re.compile(f"^{pipeline}\\b.*, 2024-06-0{day}:"))


def test_a_cell_opens_its_reason_or_its_run(page):
    go(page, GRID)
    expect(page.get_by_label("Slots by state")).to_have_text(re.compile("2 failed.*2 missing.*5 completed"))
    cell(page, "clean", 3).click()
    expect(page.get_by_label("Selected cell")).to_contain_text(
        "It follows pipeline 'pull', whose slot has failed"
    )
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Selected cell").get_by_role("link", name="Run 7")).to_be_visible()
    check_accessibility(page, dark_too=True)
    cell(page, "pull", 3).dblclick()
    expect(page).to_have_url("/runs/7")


def test_on_a_phone_a_selection_does_not_move_the_cell_from_under_its_click(page):
    size = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 800})
    try:
        go(page, GRID)
        cell(page, "clean", 3).click()
        expect(page.get_by_label("Selected cell").get_by_role("button", name="Dismiss")).to_be_visible()
    finally:
        page.set_viewport_size(size)


def test_cells_are_selected_by_mouse_and_keyboard_and_handed_to_a_repair(page):
    go(page, GRID)
    selected = page.get_by_role("gridcell", selected=True)
    cell(page, "pull", 1).drag_to(cell(page, "clean", 2))
    expect(selected).to_have_count(4)
    expect(page.get_by_role("button", name="Repair selection")).to_be_disabled()
    cell(page, "report", 1).click(modifiers=["Control"])
    expect(page.get_by_text("5 cells selected, 1 wrong")).to_be_visible()
    page.get_by_role("rowheader", name="clean").click()
    expect(page.get_by_text("4 cells selected, 1 wrong")).to_be_visible()
    for key in ("Escape", "Control+Home", "End", "Shift+ArrowDown", "Shift+ArrowLeft"):
        page.keyboard.press(key)
    expect(page.get_by_text("4 cells selected, 2 wrong")).to_be_visible()
    press(page, "Repair selection")
    # The third day of all three, and not the failure of the first.
    expect(page.get_by_role("dialog").get_by_role("button", name="Start 3 runs")).to_be_enabled()
    page.keyboard.press("Escape")


def test_the_map_shows_what_lies_below_a_failure(page):
    go(page, "/map")
    drawing, facts = page.get_by_label("Map of the project"), page.get_by_label("Selected node")
    expect(page.get_by_text("1 failure, with 3 downstream")).to_be_visible()
    expect(drawing.get_by_role("button", name="Affected")).to_have_count(3)
    drawing.get_by_role("button", name="main.raw.orders").click()
    expect(facts).to_contain_text("pull writes it")
    check_accessibility(page, dark_too=True)
    expect(drawing.locator(".react-flow__node")).to_have_count(5)
    press(facts, "Only above and below")
    expect(drawing.locator(".react-flow__node")).to_have_count(2)


def test_a_lineage_finds_a_failed_follower_and_stays_legible_with_210_children(page, server):
    family = server.http.get("/runs/1/lineage").json()
    for number in range(1000, 1210):
        family["runs"].append(family["runs"][1] | {"id": number, "pipeline": f"child_{number}"})
        family["edges"].append({"kind": "child", "parent_run_id": 1, "block": "call", "run_id": number})
    page.route("**/lineage", lambda route: route.fulfill(json=family))
    go(page, "/runs/1")
    press(page, "Lineage")
    dialog = page.get_by_role("dialog")
    subject = dialog.get_by_role("button", name="This run")
    expect(subject).to_be_in_viewport()
    assert subject.bounding_box()["width"] > 120
    press(dialog, "1 failed")
    expect(dialog.get_by_label("Selected run")).to_contain_text("report")
    expect(dialog.get_by_role("button", name="report")).to_be_in_viewport()
    page.keyboard.press("Escape")
