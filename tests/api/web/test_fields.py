"""The editor's form, for good specs and for anything that someone has half typed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatcore.experiments.presets import PRESETS
from gatlab_api.web.fields import Form

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["gcn", "train", "csbm", ""]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["type", "name", "source", "n"]), inner),
    max_leaves=6,
)


def fields_of(form):
    axes = [axis for group in form.axes for axis in group.given]
    groups = [form.data, *form.models, *axes, *filter(None, [form.settings])]
    return {field.pointer: field for field in [*form.top, *(it for group in groups for it in group.fields)]}


@pytest.mark.parametrize("name", PRESETS)
def test_a_presets_data_is_all_in_the_form(name):
    spec = PRESETS[name].spec
    fields = fields_of(Form(spec))
    assert {key: fields[f"/data/{key}"].text for key in spec["data"]} == {
        key: str(value) for key, value in spec["data"].items()
    }


def test_fields_know_their_choices_and_what_is_swept():
    form = Form(
        {"data": {"sgima": 1}, "models": ["gcn"], "tags": ["a", "b"], "sweep": {"data.q": [0.1, "p"]}}
    )
    fields = fields_of(form)
    assert fields["/models/0/normalization"].choices == ["mean", "symmetric"]
    assert fields["/data/q"].set_by_axis == "swept"
    (sweep,) = form.axes
    assert "data.q" not in sweep.free
    assert "data.p" in sweep.free
    assert [fields[at].text for at in ("/data/sgima", "/tags", "/sweep/data.q")] == ["1", "a, b", '0.1, "p"']


@given(st.dictionaries(st.sampled_from(["kind", "data", "models", "sweep", "training", "tags"]), JSON))
def test_any_shape_of_spec_gets_a_form(spec):
    assert "/data/source" in fields_of(Form(spec))
