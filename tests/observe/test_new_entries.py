from tdcheck.model.own_run import Term, Write
from tdcheck.observe.writes import joined


def test_updates_of_one_entry_in_a_row_stay_apart_though_the_line_was_not_seen_to_learn():
    def own(weight):
        return Term(weight, -0.05, cells=(0,), values=(-0.05,))

    first = Write(0, 0.0, -0.05, 1, 0, (Term(1.0, -0.05),))
    update = Write(0, -0.05, -0.095, 2, 0, (own(1.0), Term(0.1, -0.5), own(-0.1)))
    addend = Write(0, -0.05, -0.1, 2, 0, (own(1.0), Term(0.1, -0.5)))
    assert list(joined([first, update], False, sweeps=False)) == [first, update]
    assert len(list(joined([first, addend], False, sweeps=False))) == 1
