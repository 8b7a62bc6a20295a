"""What a reader does on any page."""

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
