"""Filling in the trigger form."""

import re

from playwright.sync_api import expect

from tests.support.browsing import field, go, press


def open_new(page, pipeline="plain", name=None):
    go(page, f"/pipelines/{pipeline}/triggers/new")
    if name:
        field(page, "Name").fill(name)


def open_edit(page, trigger):
    go(page, f"/pipelines/{trigger['pipeline']}/triggers/{trigger['id']}/edit")


def enter(page, label, text):
    field(page, label).fill(text)
    field(page, label).press("Enter")


def saved(page, server, button="Create trigger"):
    press(page, button)
    page.wait_for_url(re.compile(r"/triggers/\d+$"))
    return server.get(f"/triggers/{page.url.rpartition('/')[2]}")


def sent_changes(page):
    with page.expect_request(lambda request: request.method == "PATCH") as sent:
        press(page, "Save changes")
    page.wait_for_url(re.compile(r"/triggers/\d+$"))
    return sent.value


def expect_fault(page, label, text):
    expect(field(page, label)).to_have_accessible_description(re.compile(text))
