"""What is too large for a link stays with its owner, within its limits."""

from bertviz_core.server import identity, upload_store


def test_it_is_found_by_its_owner_alone():
    owner, other = identity.visitor(), identity.visitor()
    name = upload_store.put(owner, "my rows")
    assert upload_store.is_key(name)
    assert (upload_store.get(owner, name), upload_store.get(other, name)) == ("my rows", None)
    assert upload_store.put(owner, "my rows") == name != upload_store.put(other, "my rows")


def test_a_visitor_past_the_limit_loses_only_what_they_used_longest_ago(monkeypatch):
    monkeypatch.setattr(upload_store, "MAX_VISITOR_BYTES", 2800)
    owner, other = identity.visitor(), identity.visitor()
    others, first, second = (
        upload_store.put(other, "x" * 1000),
        upload_store.put(owner, "a" * 1000),
        upload_store.put(owner, "b" * 1000),
    )
    assert upload_store.get(owner, first)
    third = upload_store.put(owner, (("c.txt", bytes(900)),))
    assert [bool(upload_store.get(owner, name)) for name in (first, second, third)] == [True, False, True]
    assert upload_store.get(other, others)
