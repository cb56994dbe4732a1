"""Fills in a page's form as a browser would, by a parser that shares nothing with the product's."""

from html.parser import HTMLParser


class _Form(HTMLParser):
    def __init__(self, having):
        super().__init__()
        self.having, self.found, self.data, self.open = having, None, {}, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name = attrs.get("name")
        if tag == "form":
            self.data = {}
        elif tag == "option" and self.open:
            if "selected" in attrs:
                self.data[self.open] = [*self.data[self.open], attrs["value"]] if self.many else [attrs["value"]]
            elif not self.many and not self.data[self.open]:
                self.data[self.open] = [attrs["value"]]
        elif not name or "__prefix__" in name or attrs.get("type") in ("file", "submit"):
            return
        elif tag in ("select", "textarea"):
            self.open, self.many, self.data[name] = name, "multiple" in attrs, [""] if tag == "textarea" else []
        elif tag == "input" and attrs.get("type") not in ("checkbox", "radio"):
            self.data[name] = [attrs.get("value") or ""]
        elif tag == "input" and "checked" in attrs:
            self.data.setdefault(name, []).append(attrs.get("value", "on"))

    def handle_data(self, data):
        if self.open and self.lasttag == "textarea":
            self.data[self.open] = [data.removeprefix("\n").replace("\n", "\r\n")]

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open = None
        elif tag == "form" and self.having in self.data:
            self.found = self.data


def form_on(page, having="_seen"):
    """What the form with that input sends if nobody touches it."""
    parser = _Form(having)
    parser.feed(page.text)
    return parser.found
