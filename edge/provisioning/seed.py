"""On the box: take the workstation's site.toml, without undoing what was enrolled or drawn here."""

from collections.abc import Collection
from pathlib import Path

from edge.errors import UserError
from edge.files import write_atomically
from edge.model.state import State
from edge.provisioning.agreement import agreed_site
from edge.settings import parse_settings
from edge.site import Site, edit_site, load_site, site_toml
from edge.site.removed import note_enrolment, site_to_seed
from edge.survey.enrol import written_key
from edge.survey.planning import all_surveys
from edge.toml_edit import Table


def seed_site(state: State, text: str) -> bool:
    """Write the box's first site.toml, or else update its wiring. Returns whether anything changed."""
    wanted = parse_settings(text, Site, "the workstation's site.toml")
    with state.lock():
        if not state.site_file.exists():
            seeded = site_to_seed(state.folder, wanted)
            write_atomically(
                state.site_file, (text if seeded.devices == wanted.devices else site_toml(seeded)).encode()
            )
            note_enrolment(state.folder, seeded)
            return True
        own = load_site(state.site_file)
        wanted = agreed_site(own, wanted, surveyed=bool(all_surveys(state)))
        note_enrolment(state.folder, own)
        keys = {key for key in Site.model_fields if getattr(own, key) != getattr(wanted, key)}
        if keys and state.history():
            _check_model_still_fits(state, wanted)
        if keys:
            copy_keys(wanted, state.site_file, keys)
        return bool(keys)


def copy_keys(source: Site, target: Path, keys: Collection[str]) -> None:
    """Give these keys of the site.toml at `target` the values that they have in `source`."""
    values = source.model_dump(mode="json", exclude_defaults=True)

    def change(document: Table) -> None:
        for key in keys:
            if key in values:
                document[written_key(document, key)] = values[key]
            else:
                document.pop(written_key(document, key))

    edit_site(target, change)


def _check_model_still_fits(state: State, wanted: Site) -> None:
    trained = state.base_model(state.active()).spec.site
    fix = f"Set it back. To survey and train anew instead, first delete {state.models_file} on the box."
    if trained.channel != wanted.channel:
        cause = f"the box's model was trained on channel {trained.channel}, not {wanted.channel}"
        raise UserError("the workstation's site.toml", cause, fix)
    if gone := [name for name in trained.receivers if name not in wanted.receivers]:
        raise UserError("the workstation's site.toml", f"the box's model needs {', '.join(gone)} as a receiver", fix)
