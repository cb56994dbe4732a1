"""What a person does on the pages, in a few words each."""

from playwright.sync_api import expect


def log_in(page, user, password):
    page.goto("/login")
    page.get_by_label("Username").fill(user)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url("**/ai/chat")


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


class Chat:
    def __init__(self, page):
        self.page = page
        self.box = page.locator(".composer textarea")
        self.turns = page.locator("article.turn")
        self.last = self.turns.last
        self.text = self.last.locator(".prose")
        self.card = page.locator(".confirmation")
        self.options = page.locator(".tool-menu").get_by_role("option")
        self.form = page.get_by_role("dialog")

    def open(self):
        if self.page.url != "about:blank":  # a tab goes on with its thread unless it forgets it
            self.page.evaluate("sessionStorage.clear()")
        self.page.goto("/")
        expect(self.page.locator(".welcome h2")).to_be_visible()
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def send(self, message):
        self.box.fill(message)
        self.box.press("Enter")

    def choose(self, typed):
        self.box.fill(typed)
        expect(self.options.first).to_be_visible()
        self.box.press("Enter")

    def ask(self, message, status="done"):
        self.send(message)
        expect(self.last.locator(".question")).to_have_text(message)
        self.wait(status)

    def wait(self, status="done"):
        expect(self.last).not_to_have_attribute("data-status", "running")
        assert self.last.get_attribute("data-status") == status, self.last.inner_text()

    def rows(self):
        expect(self.last.locator(".rows")).to_be_visible()
        cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        return self.last.locator(".rows tbody tr").evaluate_all(cells)


class Wire:
    """Stands between a page and its websocket, and can fail as a network does."""

    def __init__(self, page):
        self.up = True
        self.deaf = False  # frames reach the server, and its answers are lost
        self.lost = []
        page.route_web_socket("**/ws/chat/", self.connect)

    def connect(self, socket):
        if not self.up:
            socket.close()
            return
        self.socket, self.server = socket, socket.connect_to_server()
        self.server.on_message(lambda frame: self.lost.append(frame) if self.deaf else socket.send(frame))

    def cut(self):
        self.up = False
        self.server.close()
        self.socket.close()

    def mend(self):
        self.up, self.deaf = True, False
