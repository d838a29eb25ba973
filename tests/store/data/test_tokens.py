from gatlab_store.data.tokens import create_token, find_tokens, list_tokens, revoke_tokens


def test_a_token_finds_its_holder(database):
    ada, root = create_token(database, "ada"), create_token(database, "root", admin=True)
    found = [*map(find_tokens(database, [root, "other", ada]).get, (ada, root))]
    assert [(record.name, record.admin) for record in found] == [("ada", False), ("root", True)]
    assert found == list_tokens(database)
    assert find_tokens(database, [ada[:-1], ""]) == {}


def test_revoking_takes_one_token_or_all_of_a_persons(database):
    tokens = [create_token(database, name) for name in ("ada", "ada", "ada", "bob")]
    first, *_, bobs = (record.id for record in list_tokens(database))

    def active():
        return [token in find_tokens(database, tokens) for token in tokens]

    assert revoke_tokens(database, "ada", bobs) == 0
    assert revoke_tokens(database, "ada", first) == 1
    assert active() == [False, True, True, True]
    assert revoke_tokens(database, "ada") == 2
    assert active() == [False, False, False, True]
