from itertools import permutations

import tiers.errors
from tiers import nearest

WORDS = ("get", "list", "create", "delete", "issue", "branch", "comment", "page")
NAMES = [f"server{number}_{'_'.join(words)}" for number in range(30) for words in permutations(WORDS, 3)]


def test_a_slip_is_found_among_ten_thousand_names_by_comparing_few(monkeypatch):
    compared, compare = [], tiers.errors.get_close_matches

    def counting(name, choices, **options):
        compared.append(len(choices))
        return compare(name, choices, **options)

    monkeypatch.setattr(tiers.errors, "get_close_matches", counting)
    for name in NAMES[::1500]:
        assert nearest(name[:-2] + name[-1], NAMES) == f" Did you mean '{name}'?"
    assert nearest("", NAMES) == nearest("z" * 10_000, NAMES) == ""
    assert max(compared) <= 100
