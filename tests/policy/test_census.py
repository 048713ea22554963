from hypothesis import given
from hypothesis import strategies as st

from agent_reach.config.policy import ByAction, Role
from agent_reach.model.capability import FIND_TOOLS, Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.policy.roles import Grant

NAMES = st.text("ab.?[单\n\U0010ffff", min_size=1, max_size=3) | st.just(FIND_TOOLS)
PATTERN = st.just("*") | st.text("ab.*", max_size=3) | NAMES | NAMES.map("{}*".format)
PATTERNS = st.lists(PATTERN, max_size=3).map(tuple)
ENTRIES = st.lists(PATTERN | st.builds(ByAction, read=PATTERNS, write=PATTERNS), max_size=3)
RISKS = st.sampled_from(["low", "medium", "high"])
LABEL = st.sampled_from([None, "x", "y"])
LABELS = st.lists(st.sampled_from("xy"), max_size=2)
CAPABILITIES = st.builds(
    Capability,
    name=NAMES,
    access_level=st.sampled_from(["read", "write"]),
    risk_level=RISKS,
    auth=LABEL,
    scenes=LABELS,
    requires_feature=LABEL,
    enabled=st.sampled_from([True, True, True, False]),
)
ROLES = st.builds(Role, allow=ENTRIES, deny=ENTRIES, max_risk=RISKS, credentials=st.none() | LABELS)
GRANTS = st.builds(Grant, ROLES, st.none() | PATTERNS, LABEL, LABELS.map(frozenset))


def catalogue_of(capabilities):
    return Catalogue({each.name: each for each in capabilities})


def without_objection(grant, catalogue):
    return {name for name, each in catalogue.capabilities.items() if grant.objection(each) is None}


@given(st.lists(CAPABILITIES, min_size=10, max_size=30), st.lists(GRANTS, min_size=3, max_size=6))
def test_what_is_permitted_is_what_meets_no_objection(capabilities, grants):
    for catalogue in (catalogue_of(capabilities), catalogue_of(capabilities[::2])):
        for grant in grants:
            assert grant.permitted(catalogue) == without_objection(grant, catalogue)


@given(st.lists(NAMES, min_size=20, max_size=40), PATTERNS, PATTERNS, st.none() | PATTERNS)
def test_patterns_pick_the_same_names_in_bulk_as_one_by_one(names, allow, deny, within):
    catalogue = catalogue_of(Capability(name=name) for name in names)
    grant = Grant(Role(allow=allow, deny=deny), within, None, frozenset())
    assert grant.permitted(catalogue) == without_objection(grant, catalogue)
