"""HiGHS keeps to its time, and leaves the process as it found it."""

import subprocess
import sys
import threading
import time

import highspy
import pytest

from elsewise.methods.exact.program import OutOfTime, Program


def at_least_three(seconds):
    program = Program(time.time() + seconds)
    number = program.variable(9, whole=True)
    program.require(number, low=2.5)
    return program.minimise(number)


def own_solve(threads):
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("threads", threads)
    number = solver.addIntegral(0, 9)
    solver.addConstr(number >= 1.5)
    solver.minimize(number)
    return solver.getObjectiveValue()


def test_the_users_own_solves_and_ours_do_not_bind_each_other():
    try:
        assert [at_least_three(60).bound, own_solve(3), at_least_three(60).bound, own_solve(3)] == [3, 2, 3, 2]
    finally:
        highspy.Highs.resetGlobalScheduler(True)


def test_a_solver_that_ignores_its_limit_is_not_waited_for(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(highspy.Highs, "run", lambda _: released.wait(60))
    with pytest.raises(OutOfTime):
        at_least_three(0.2)
    released.set()


@pytest.mark.parametrize("order", ["highspy, optbinning", "optbinning, highspy"])
def test_it_shares_a_process_with_the_highs_of_or_tools(order):
    pytest.importorskip("optbinning")
    script = f"""
import {order}
from ortools.linear_solver import pywraplp
from elsewise.methods.exact.program import Program

program, other = Program(float("inf")), pywraplp.Solver.CreateSolver("HIGHS")
number = program.variable(9, whole=True)
program.require(number, low=2.5)
other.Minimize(other.IntVar(1, 9, "x"))
assert [program.minimise(number).bound, other.Solve(), program.minimise(number).bound] == [3, other.OPTIMAL, 3]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
