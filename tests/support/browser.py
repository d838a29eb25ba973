"""Using the web page as a person does."""

import json

from playwright.sync_api import expect


def allow_figure(page, name):
    page.route(f"**/figures/{name}.svg?*", lambda request: request.continue_())


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def field(page, pointer):
    return page.locator(f'[id="{pointer}"]')


def error_at(page, pointer):
    return page.locator(f'[data-errors="{pointer}"]').first


def edited_spec(page):
    expect(page.locator("#estimate")).to_have_attribute("aria-busy", "false")
    return json.loads(page.locator("#spec").input_value())
