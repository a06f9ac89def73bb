"""Using the page of `kb serve` as a person does."""

import shutil

import pytest
from playwright.sync_api import expect

IN_CHROMIUM = [
    pytest.mark.slow,
    pytest.mark.xdist_group("web"),
    pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is missing, so the page was not tested."),
]

expect.set_options(timeout=30_000)


def enter(page, label, text):
    page.get_by_label(label, exact=True).focus()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value.path()
