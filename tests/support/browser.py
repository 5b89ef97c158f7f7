"""Headless Chromium, for the tests of the web pages."""

import contextlib
import os
import shutil

import pytest

from support.harness import wait_for

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1366,900"
)


@contextlib.contextmanager
def open_browser():
    webdriver = pytest.importorskip("selenium.webdriver", reason="needs python3-selenium")
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not chromedriver:
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    driver = webdriver.Chrome(
        service=webdriver.chrome.service.Service(chromedriver), options=options
    )
    try:
        yield Browser(driver)
    finally:
        driver.quit()


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get("about:blank")
        self.errors()
        self.driver.get(url)

    def texts(self, selector):
        """The text of each element, all read at one instant."""
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)"
        return self.driver.execute_script(script, selector)

    def wait_text(self, text, selector="body"):
        wait_for(lambda: any(text in t for t in self.texts(selector)), f"{text!r} in {selector}")

    def find(self, selector):
        return wait_for(lambda: self.driver.find_elements("css selector", selector), selector)[0]

    def press(self, text):
        """Presses Enter on the button or link with that text or label."""
        script = """const element = [...document.querySelectorAll("button, a")]
                .find(e => [e.textContent, e.ariaLabel].includes(arguments[0]));
            window.wasPressed = false;
            element?.addEventListener("click", () => window.wasPressed = true);
            return element"""
        errors = pytest.importorskip("selenium.common.exceptions")
        gone = errors.StaleElementReferenceException, errors.ElementNotInteractableException

        def pressed():
            """A live screen may remove the element at any time before the key reaches it."""
            if element := self.driver.execute_script(script, text):
                with contextlib.suppress(*gone):
                    element.send_keys("\ue007")
            return self.run("return window.wasPressed")

        wait_for(pressed, text)

    def middle_of(self, selector):
        script = """const element = document.querySelector(arguments[0]);
            element?.scrollIntoView({block: "nearest"});
            const box = element?.getBoundingClientRect();
            return box && {x: box.x + box.width / 2, y: box.y + box.height / 2}"""
        return wait_for(lambda: self.driver.execute_script(script, selector), selector)

    def mouse(self, place, *kinds, clicks=1):
        """Sends events of the left button, such as "Pressed" and "Released"."""
        for kind in kinds:
            event = {"type": f"mouse{kind}", "button": "left", "clickCount": clicks, **place}
            self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def focused(self):
        """The label of the element that has the focus."""
        return self.run("return document.activeElement.ariaLabel")

    def run(self, script):
        return self.driver.execute_script(script)

    @contextlib.contextmanager
    def narrow(self):
        """A window of 400 pixels, as on a phone."""
        size = {"width": 400, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def download_to(self, folder):
        behaviour = {"behavior": "allow", "downloadPath": str(folder)}
        self.driver.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)

    def clipboard(self):
        permissions = ["clipboardReadWrite", "clipboardSanitizedWrite"]
        self.driver.execute_cdp_cmd("Browser.grantPermissions", {"permissions": permissions})
        return self.run("return navigator.clipboard.readText()")

    def errors(self):
        """The exceptions, and the refusals by the page's policy, since the last call."""
        entries = self.driver.get_log("browser")
        return [entry["message"] for entry in entries if entry["source"] != "network"]
