"""What a reader does on any page."""

from playwright.sync_api import expect

from tests.service import eventually

KEY, PREDICT_KEY = "a-key-for-the-console-tests", "a-key-that-may-only-predict"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def follow(page, name):
    """Waits for the next page, since the last stays until then and may have fields of the same names."""
    link = page.get_by_role("link", name=name, exact=True)
    link.wait_for()
    last = page.query_selector("main > .page")
    link.click()
    last.wait_for_element_state("hidden")


def turn_to(page, address):
    """From one page of the console to another, with all of its requests answered."""
    last = page.wait_for_selector("main > .page")
    page.evaluate("address => location.hash = address", address)
    last.wait_for_element_state("hidden")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def give_key(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


def visit(page, address, key=KEY):
    """With the key given already."""
    page.add_init_script(f"sessionStorage.setItem('lunecut-key', '{key}')")
    page.goto(f"/#{address}")


def choose_file(page, control, path):
    with page.expect_file_chooser() as chooser:
        control.click()
    chooser.value.set_files(path)


def hold(page, pattern):
    """Holds back the next such request. Returns a function that waits for it, and gives its route."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)
    return lambda: eventually(lambda: page.evaluate("true") and held)[0]  # Playwright routes only within its calls


def lose_reply(page, pattern):
    """The next such request is carried out, but the network goes before its reply comes."""

    def cut(route):
        route.fetch()
        page.context.set_offline(True)
        route.abort("internetdisconnected")

    page.route(pattern, cut, times=1)


def come_back_online(page):
    page.get_by_text("The service cannot be reached").wait_for()
    page.context.set_offline(False)
