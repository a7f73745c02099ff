"""Real Chromium, driven by Playwright. It is the one on PATH, installed from Debian's packages if need be."""

from contextlib import contextmanager

from tests.rigs.cache import debian


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = debian("chromium", "chromium", "fonts-dejavu-core")
    with sync_playwright() as playwright:
        # Playwright's own flags keep it from calling home.
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )
        try:
            yield browser
        finally:
            browser.close()
