"""Search drivers: plain functions that score programs, choose parents, or learn from traces.

Each becomes a routine that the loop calls once a generation. Ours and a user's are treated alike.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numba
import numpy as np

from bpnumba.bpgp.archive import Archive, offer
from bpnumba.bpgp.measures import OF_A_PROGRAM, OF_THE_PARENTS, OF_THE_POOL, View, table_of
from bpnumba.bpgp.node_store import root, span, start_of
from bpnumba.bpgp.nsga2 import comparable
from bpnumba.bpgp.settings import Function, TreeSettings, name_of, parameters_of
from bpnumba.errors import InputError
from bpnumba.kernels.containers import SLOTS_PER_KEY, empty_slots, first_with
from bpnumba.kernels.jit import kernel
from bpnumba.kernels.rng import mix
from bpnumba.kernels.routines import address_around

MAX_POOL = 1024  # subprograms that a harvest sees
ABSENT = 0  # the address of a driver that a run does without
INDICES = numba.int64[::1]
NUMBERS = numba.float64[::1]
LEARNED = numba.types.Tuple([numba.float64, numba.float64, INDICES])
_view_types: dict[type, Any] = {}


class Drivers(NamedTuple):
    """The addresses of a run's routines."""

    objectives: np.ndarray
    selection: int = ABSENT
    learner: int = ABSENT
    harvest: int = ABSENT


def new_drivers(settings: TreeSettings, view: View, archive: Archive) -> Drivers:
    """Compile the drivers that `settings` name, for a run with this `view` and this `archive`."""
    machine = type(view.window.machine)
    if machine not in _view_types:  # it takes a tenth of a quick run to work one out
        _view_types[machine] = numba.typeof(view)
    view_type = _view_types[machine]

    def address(
        role: str, function: Function, routine: Any, last: Any, result: Any, convert: Any
    ) -> int:
        what = f"the {role} {name_of(function)}"
        types = (view_type, INDICES, last)
        return address_around(
            what,
            function,
            lambda f: routine(f, parameters_of(function)),
            types,
            result,
            lambda *given: convert(function(*given)),
        )

    objectives = [
        address("objective", function, _objective, NUMBERS, numba.float64, float)
        for function in settings.objective_functions.values()
    ]
    drivers = Drivers(np.array(objectives, np.uint64))
    if select := settings.selection_function:
        selection = address("selection", select, _selection, INDICES, INDICES, _whole_numbers)
        drivers = drivers._replace(selection=selection)
    if callable(settings.learner) and settings.models:
        useful = numba.int64[:, ::1]
        learner = address("learner", settings.learner, _learner, useful, LEARNED, _learned)
        drivers = drivers._replace(learner=learner)
    if reap := settings.harvest_function:
        harvest = address("harvest", reap, _harvest, numba.typeof(archive), NUMBERS, _numbers)
        drivers = drivers._replace(harvest=harvest)
    return drivers


def _supplied(function: Any, names: list[str], measures: Mapping[str, Any], *more: str) -> Any:
    """A kernel of (view, subject, *more) that calls a function with the measures that it names."""
    if unknown := [name for name in names if name not in (*measures, *more)]:
        choices = ", ".join([*measures, *more])
        raise InputError(f"its parameter {unknown[0]!r} must be named one of {choices}")
    arguments = [name if name in more else f"{name}(view, subject)" for name in names]
    source = f"lambda {', '.join(['view', 'subject', *more])}: function({', '.join(arguments)})"
    scope = {"__name__": __name__, "function": function, **measures}
    return kernel(eval(source, scope), allocates=True, inline=True)  # of our own names alone


def _objective(function: Any, names: list[str]) -> Callable[..., None]:
    objective = _supplied(function, names, OF_A_PROGRAM)

    def score(view: View, children: np.ndarray, keys: np.ndarray) -> None:
        for child in children:
            keys[child] = comparable(np.float64(objective(view, view.individuals[child])))

    return score


def _selection(function: Any, names: list[str]) -> Callable[..., None]:
    selection = _supplied(function, names, OF_THE_PARENTS, "count")

    def select(view: View, parents: np.ndarray, mates: np.ndarray) -> None:
        _seed(view)
        chosen = selection(view, parents, len(mates))
        if len(chosen) == 0:
            raise InputError("the selection chose no parent")
        for i in range(len(mates)):
            place = chosen[i % len(chosen)]
            if not 0 <= place < len(parents) or place != int(place):
                raise InputError("the selection must return places among the parents, from 0")
            mates[i] = parents[int(place)]
        for i in range(len(mates) - 1):  # so that neighbours in a sorted choice do not mate
            other = np.random.randint(i, len(mates))
            mates[i], mates[other] = mates[other], mates[i]

    return select


def _learner(learner: Any, _: list[str]) -> Callable[..., None]:
    def learn(view: View, children: np.ndarray, useful: np.ndarray) -> None:
        for child in children:
            p = view.individuals[child]
            table = table_of(view, view.store.code[span(view.store, p.program)])
            error, size, columns = learner(table, view.window.target)
            if not 0 <= error <= 1:
                raise InputError("the error that the learner returns must be from 0 to 1")
            if not size >= 1 or size != int(size):
                raise InputError("the size that the learner returns must be a whole number from 1")
            p.model_error = error
            p.model_size = size
            used = np.zeros(p.size, np.bool_)
            for column in columns:
                if not -p.size <= column < p.size:
                    raise InputError("the learner returns a column that the table lacks")
                used[column] = True
            p.useful = 0
            for column in range(p.size):
                if used[column] and p.useful < useful.shape[1]:
                    useful[child, p.useful] = start_of(view.store, p.program) + column
                    p.useful += 1

    return learn


def _harvest(function: Any, names: list[str]) -> Callable[..., None]:
    harvest = _supplied(function, names, OF_THE_POOL)

    def reap(view: View, parents: np.ndarray, archive: Archive) -> None:
        _seed(view)
        places = _pool(view, parents)
        utilities = harvest(view, view.store.code[places])
        if len(utilities) != len(places):
            raise InputError("the harvest must return a utility for each column")
        for i, place in enumerate(places):
            if not 0 <= utilities[i] < np.inf:
                raise InputError("the utilities that the harvest returns must be 0 or more")
            if utilities[i] > 0:
                offer(archive, view.store, place, np.float64(utilities[i]))

    return reap


@kernel(allocates=True)
def _pool(view: View, parents: np.ndarray) -> np.ndarray:
    """The smallest subprogram for each distinct column of the parents, the best parents first."""
    store = view.store
    places = np.empty(MAX_POOL, np.int64)
    behaviors = np.empty(MAX_POOL, np.uint64)
    slots = np.empty(2 * SLOTS_PER_KEY * MAX_POOL, np.int32)
    table = slots[: empty_slots(slots, MAX_POOL)]
    count = 0
    for parent in parents:
        program = view.individuals[parent].program
        for place in range(start_of(store, program), program + 1):
            if count == MAX_POOL:
                return places
            behaviors[count] = root(store, place).behavior
            column = first_with(table, behaviors, count)
            if column == count or root(store, place).size < root(store, places[column]).size:
                places[column] = place
            count += column == count
    return places[:count]


@kernel(inline=True)
def _seed(view: View) -> None:
    """Tie `np.random` to the run, even where several runs take turns."""
    np.random.seed(np.uint32(mix(view.window.rng[0])))


def _whole_numbers(given: Any) -> np.ndarray:
    numbers = np.array(list(given))
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
        raise ValueError(f"it must return a list of whole numbers, not {given!r:.60}")
    return numbers.astype(np.int64)


def _numbers(given: Any) -> np.ndarray:
    return np.array(given, float).ravel()


def _learned(given: Any) -> tuple[float, float, np.ndarray]:
    error, size, columns = given
    return float(error), float(size), _whole_numbers(columns)
