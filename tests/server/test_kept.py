"""What is too large for a link stays with its owner, within its limits."""

from bertviz_core.server import identity, kept


def test_it_is_found_by_its_owner_alone():
    owner, other = identity.visitor(), identity.visitor()
    name = kept.keep(owner, "my rows")
    assert kept.is_name(name)
    assert (kept.find(owner, name), kept.find(other, name)) == ("my rows", None)
    assert kept.keep(owner, "my rows") == name != kept.keep(other, "my rows")


def test_a_visitor_past_the_limit_loses_only_what_they_used_longest_ago(monkeypatch):
    monkeypatch.setattr(kept, "VISITOR_BYTES", 2800)
    owner, other = identity.visitor(), identity.visitor()
    others, first, second = kept.keep(other, "x" * 1000), kept.keep(owner, "a" * 1000), kept.keep(owner, "b" * 1000)
    assert kept.find(owner, first)
    third = kept.keep(owner, (("c.txt", bytes(900)),))
    assert [bool(kept.find(owner, name)) for name in (first, second, third)] == [True, False, True]
    assert kept.find(other, others)
