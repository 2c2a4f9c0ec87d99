"""`edge link`."""

from typing import Annotated

import typer

from edge.cli.options import StateOption
from edge.errors import UserError


def link(
    state: StateOption,
    host: Annotated[str | None, typer.Option(help="The name or address by which the phone knows this box.")] = None,
    view: Annotated[bool, typer.Option("--view", help="A link that sees all positions, and changes nothing.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="First lock out every link given so far.")] = False,
) -> None:
    """Show the page's link and a QR code for a phone. Whoever has it sees all positions, and can change the site."""
    from edge.box import BOX_FILE, load_box
    from edge.hosts import is_loopback
    from edge.model.state import State
    from edge.view.status import ask_status
    from edge.web.link import invitation, page_addresses
    from edge.web.tls import box_certificate
    from edge.web.tokens import read_tokens, revoke_tokens

    box, settings, where = State(state), load_box(state).web, state / BOX_FILE
    if revoke:
        revoke_tokens(settings, box)
        typer.echo("Every earlier link is revoked.", err=True)
    if not settings.enabled:
        raise UserError(where, "the page is turned off", "Set `enabled = true` under [web].")
    if not settings.port and not settings.url:
        raise UserError(where, "the page takes another port at each start", "Set `port` under [web], as to 8470.")
    if view and not settings.needs_token:
        raise UserError(where, "the page is open to this machine without a token", "Set `token_file` under [web].")
    addresses, tokens = page_addresses(settings, settings.port, host), read_tokens(settings, box)
    certificate = box_certificate(settings, box, *filter(None, [host]))
    status = ask_status(state) if state.is_dir() else None
    for problem in status.problems if status and not revoke else ():
        if problem.name == "no_web":
            raise UserError("the page is not served", problem.cause, problem.fix)
    print(invitation(addresses, tokens.view if view else tokens.full) if tokens else addresses[0])
    if status is None:
        typer.echo("It opens while `edge run` is running.", err=True)
    if is_loopback(settings.listen) and not settings.url:
        fix = f'For a phone, set listen = "0.0.0.0" under [web] in {where}, or `url` if a proxy is in front.'
        typer.echo(f"Only this machine can open it. {fix}", err=True)
    elif certificate and (host or not settings.url):
        trust = f"A browser warns until it trusts the box's authority, which is at {addresses[0]}authority.crt."
        typer.echo(f"{trust}\nIts SHA-256 fingerprint must be {certificate.fingerprint()}", err=True)
