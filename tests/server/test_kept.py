"""What is too large for a link stays with its owner, within its limits."""

from bertviz_core.server import identity, kept


def test_it_is_found_by_its_owner_alone():
    owner, other = identity.visitor(), identity.visitor()
    name = kept.put(owner, "my rows")
    assert kept.is_key(name)
    assert (kept.get(owner, name), kept.get(other, name)) == ("my rows", None)
    assert kept.put(owner, "my rows") == name != kept.put(other, "my rows")


def test_a_visitor_past_the_limit_loses_only_what_they_used_longest_ago(monkeypatch):
    monkeypatch.setattr(kept, "MAX_VISITOR_BYTES", 2800)
    owner, other = identity.visitor(), identity.visitor()
    others, first, second = kept.put(other, "x" * 1000), kept.put(owner, "a" * 1000), kept.put(owner, "b" * 1000)
    assert kept.get(owner, first)
    third = kept.put(owner, (("c.txt", bytes(900)),))
    assert [bool(kept.get(owner, name)) for name in (first, second, third)] == [True, False, True]
    assert kept.get(other, others)
