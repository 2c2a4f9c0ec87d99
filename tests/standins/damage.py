"""A Hypothesis strategy for bytes that were once sound."""

from hypothesis import strategies as st


@st.composite
def damaged(draw, originals):
    data = bytearray(draw(st.sampled_from(originals)))
    for _ in range(draw(st.integers(1, 5))):
        # Most of a capture is samples, so aim at the headers as often as at anything.
        at = draw(st.integers(0, 140) | st.integers(0, len(data)))
        patch = draw(st.binary(max_size=8) | st.sampled_from([b"\xff" * 4, bytes(4)]))
        data[at : at + draw(st.sampled_from([len(patch), len(patch), 0, 4000]))] = patch
    return bytes(data)
