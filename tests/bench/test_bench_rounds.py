"""The order of turns, and which rounds count."""

import itertools
import os
from collections import Counter

from ingot_bench.rounds import Probe, take_turns, turn_order


class ScriptedProbe(Probe):
    """Reads 1 unless the turn just before it was one of `slow`, which maps a turn's number to the reading."""

    def __init__(self, slow):
        super().__init__()
        self.slow, self.turns, self.read = slow, 0, 0

    def turn(self):
        self.turns += 1
        return self.turns

    def seconds(self):
        self._history.append(self.slow.get(self.turns, 1) if self.read < self.turns else 1)
        self.read = self.turns
        return self._history[-1]


def test_six_rounds_of_three_engines_take_every_order():
    orders = Counter("".join(turn_order(["a", "b", "c"], number)) for number in range(6))
    assert orders == Counter(map("".join, itertools.permutations("abc")))


def test_a_quiet_machine_takes_no_extra_round():
    probe = ScriptedProbe({2: 1.1})
    assert sorted(take_turns({"a": probe.turn}, 3, probe)["a"]) == [1, 2, 3]
    assert probe.note() == "- 0 of 3 rounds were dropped as disturbed."


def test_a_disturbed_turn_drops_its_whole_round():
    probe = ScriptedProbe({3: 2})
    assert take_turns({"a": probe.turn, "b": probe.turn}, 2, probe) == {"a": [1, 6], "b": [2, 5]}
    assert probe.note() == "- 1 of 3 rounds were dropped as disturbed."


def test_a_machine_that_stays_busy_gives_its_quietest_rounds_and_says_so():
    probe = ScriptedProbe({1: 4, 2: 2, 3: 5, 4: 3})
    assert take_turns({"a": probe.turn}, 2, probe) == {"a": [2, 4]}
    assert "2 more were disturbed but kept" in probe.note()


def test_the_probe_gives_the_cores_back():
    allowed = os.sched_getaffinity(0)
    assert Probe().seconds() > 0
    assert os.sched_getaffinity(0) == allowed
