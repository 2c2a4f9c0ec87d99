"""`edge link`."""

from typing import Annotated

import typer

from edge.cli.options import StateOption
from edge.errors import UserError


def link(
    state: StateOption,
    host: Annotated[str | None, typer.Option(help="The name or address by which the phone knows this box.")] = None,
) -> None:
    """Show the page's link, with its token, and a QR code for a phone. Whoever has it sees all positions."""
    from edge.box import BOX_FILE, load_box
    from edge.model.state import State
    from edge.web.link import address, invitation, is_loopback, read_token

    settings, where = load_box(state).web, state / BOX_FILE
    if not settings.enabled:
        raise UserError(where, "the page is turned off", "Set `enabled = true` under [web].")
    if not settings.port:
        raise UserError(where, "the page takes another port at each start", "Set `port` under [web], as to 8470.")
    if is_loopback(settings.listen) and host is None:
        print(address(settings.listen, settings.port))
        typer.echo(
            f'Only this machine can open it. For a phone, set listen = "0.0.0.0" under [web] in {where}.', err=True
        )
    elif token := read_token(settings, State(state)):
        print(invitation(host or settings.listen, settings.port, token))
    else:
        raise UserError(where, "the page is only for this machine", "Set `listen` or `token_file` under [web].")
