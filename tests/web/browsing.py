"""What a person does with the page."""

import json
import ssl
import urllib.error
import urllib.request

PHONE = {"viewport": {"width": 390, "height": 740}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1200, "height": 720}}


def serve(room):
    """Starts the room's daemons, and returns the page's address."""
    room.start_capture()
    room.start_locator("--web")
    return room.url


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def view(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def pixels(page, xy_m):
    """Where a place on the floor is on the screen."""
    script = "([x, y]) => { const at = new DOMPoint(x, y).matrixTransform(world.getScreenCTM()); return [at.x, at.y] }"
    return page.evaluate(script, list(xy_m))


def place_of(page, mark):
    """Where the middle of something that is drawn is on the floor."""
    box, (left, bottom), (right, _) = mark.bounding_box(), pixels(page, (0, 0)), pixels(page, (1, 0))
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    return (middle[0] - left) / (right - left), (bottom - middle[1]) / (right - left)


def tap(page, xy_m):
    touch = page.evaluate("navigator.maxTouchPoints")
    (page.touchscreen.tap if touch else page.mouse.click)(*pixels(page, xy_m))


def trusting(authority):
    """A client's TLS settings for this file alone, as strict as Python's are from 3.13 on."""
    context = ssl.create_default_context(cafile=authority)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


def request(url, method="GET", body=None, authority=None, **headers):
    """The status and the text of the answer to a program. Underscores in a header's name stand for dashes."""
    content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    tls = urllib.request.HTTPSHandler(context=authority and trusting(authority))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
    try:
        answer = opener.open(urllib.request.Request(url, content, headers, method=method), timeout=20)
    except urllib.error.HTTPError as refusal:
        answer = refusal
    with answer:
        return answer.status, answer.read().decode(errors="replace")
