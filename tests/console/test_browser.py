"""The page in Chromium. Set SCREENSHOTS to a folder to keep a picture of each step, wide and narrow, light and dark."""

import os
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.console.conftest import SETTINGS, TOKEN, serving
from tests.operations.world import ONE_WAY, TWO_WAY, until

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture
async def page():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        page = await browser.new_page(viewport={"width": 1120, "height": 720})
        page.set_default_timeout(60_000)
        faults, hosts = [], set()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
        yield page
        await browser.close()
    assert faults == [] and len(hosts) == 1


async def fits(page, name):
    """At a phone's width nothing sticks out."""
    for width, scheme in ((375, "dark"), (1120, "light")):
        await page.set_viewport_size({"width": width, "height": 720})
        await page.emulate_media(color_scheme=scheme)
        assert await page.evaluate("() => document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("SCREENSHOTS"):
            await page.wait_for_timeout(1500)  # until it is drawn for this width
            await page.screenshot(path=f"{folder}/{name}-{scheme}.png", full_page=True)


async def press(page, name, role="button"):
    """By keyboard alone: Tab until it has the focus, then Enter."""
    await expect(wanted := page.get_by_role(role, name=name).first).to_be_visible()
    for _ in range(60):
        if await wanted.evaluate("node => node === document.activeElement"):
            return await page.keyboard.press("Enter")
        await page.keyboard.press("Tab")
    pytest.fail(f"{name} cannot be reached with Tab")


async def test_a_visitor_cuts_the_link_and_settles_a_conflict(world, page):
    async with serving(world, "demo") as console:
        await page.goto(f"{console.url}/#token={console.token}")
        await expect(page.get_by_role("heading", name="Everything is in step")).to_be_visible()
        assert console.token not in page.url
        await page.get_by_role("link", name="Try it").click()
        await page.get_by_role("button", name="Cut the link").click()
        for system, title in (("sydney", MARKUP), ("london", "Approved in London")):
            await page.get_by_role("region", name=system).get_by_role("button", name="Budget 2027.csv").click()
            await page.get_by_label("Title").fill(title)
            await page.get_by_label("Title").press("Enter")
            await expect(page.get_by_role("region", name=system)).to_contain_text(title)
        await expect(page.get_by_text("differs")).to_have_count(2)
        await fits(page, "demo")

        await page.get_by_role("button", name="Mend the link").click()
        await expect(page.get_by_text("Both sides are the same")).to_be_visible()
        await page.get_by_role("link", name="Review 1 conflict").click()
        await expect(page.locator(".value")).to_have_text([MARKUP, "Approved in London"])
        await fits(page, "conflicts")
        await page.get_by_role("button", name="Use sydney's instead").click()
        await expect(page.get_by_role("button", name="Done")).to_be_disabled()
        await page.get_by_role("link", name="Try it").click()
        await expect(page.get_by_role("region", name="london")).to_contain_text(MARKUP)
        assert await page.locator("main img").count() == 0


async def test_an_administrator_mends_things_by_keyboard(synced, page):
    sydney, london = synced.sydney, synced.london
    for number in range(30):
        sydney.save(f"Many/{number}.txt")
    sydney.folder("Policies")
    policies = ONE_WAY | {"from": "sydney:/Shared/Policies", "to": "london:/Shared/Policies"}
    synced.configure(console=SETTINGS, routes={"projects": TWO_WAY, "policies": policies})
    async with serving(synced, "run") as console:
        await page.goto(console.url)
        for token, shown in (("wrong", "not this console's"), (TOKEN, "Everything is in step")):
            await expect(page.get_by_label("Token")).to_be_focused()
            await page.keyboard.type(f"{token}\n")
            await expect(page.get_by_text(shown)).to_be_visible()

        faults = london.sim.faults
        faults.error_rate, faults.error_status, faults.only_paths = 1, 400, london.id("a.txt")
        sydney.retitle("a.txt", "refused")
        sydney.delete("Many")
        await expect(page.get_by_text("31 nodes deleted on sydney")).to_be_visible()
        await press(page, "Verify")
        await expect(page.get_by_text("no differences.")).to_be_visible()
        await fits(page, "overview")
        await press(page, "Approve")
        await press(page, "Delete them")
        await until(lambda: london.at("Many") is None)

        await press(page, "Parked 1", "link")
        await expect(page.get_by_role("group", name="/a.txt")).to_contain_text("400")
        await fits(page, "parked")
        faults.error_rate = 0
        await press(page, "Retry all")
        await until(lambda: london.title("a.txt") == "refused")

        await press(page, "Find a node", "link")
        await expect(page.get_by_role("textbox")).to_be_focused()
        await page.keyboard.type("Plans/b.txt\n")
        await expect(page.get_by_role("cell", name=london.id("Plans/b.txt"))).to_be_visible()
        await fits(page, "node")

        await press(page, "Tables", "link")
        await page.get_by_label("Route").select_option("projects")
        await press(page, "Show")
        await expect(page.get_by_role("cell", name="projects/0/")).to_have_count(25)
        await press(page, "Next page", "link")
        await expect(page.get_by_role("link", name="First page")).to_be_visible()
        await fits(page, "tables")
        await press(page, "Log", "link")
        await expect(page.get_by_role("listitem").filter(has_text="deletes approved: 31")).to_be_visible()
        await fits(page, "log")
    await expect(page.get_by_text("Bothways does not answer")).to_be_visible()


async def test_no_two_lines_of_the_diagram_share_an_end(synced, page):
    pairs = ["ab", "ac", "ca", "cd", "bd", "bc", "dd"]
    routes = [{"route": pair, "systems": list(pair), "health": "in step", "directions": []} for pair in pairs]
    draw = """async (routes) => {
        const lines = (await import("./static/diagram.js")).diagram({ routes }).querySelectorAll(".line");
        return [...lines].flatMap((line) => line.getAttribute("d").match(/(?<=^M)[^C]+|\\S+ \\S+$/g));
    }"""
    synced.configure(console=SETTINGS)
    async with serving(synced, "run") as console:
        await page.goto(console.url)
        assert len(set(await page.evaluate(draw, routes))) == 2 * len(routes)
