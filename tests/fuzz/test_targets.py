"""Whatever the bytes, a parser gives sound results or its one kind of error."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz import files, targets
from tests.standins.damage import damaged

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # absurd numbers overflow


@pytest.mark.parametrize("target", [targets.capture, targets.message, targets.archive])
@settings(max_examples=300)
@given(data=st.data())
def test_damaged_bytes(target, data):
    target(data.draw(damaged(targets.SEEDS[target]()) | st.binary()))


@pytest.mark.parametrize("target", files.SEEDS)
@settings(max_examples=120)
@given(data=st.data())
def test_damaged_files(target, data):
    target(data.draw(damaged(files.SEEDS[target]())))


def test_what_was_restored_can_be_backed_up_again():
    files.backup_members(files.SEEDS[files.backup_members]()[0].replace(b"round1", b"round\x7f"))


@settings(max_examples=100)
@given(st.binary(min_size=8, max_size=16))
def test_a_bundle_whose_checksums_hide_its_damage(edits):
    targets.bundle(edits)
