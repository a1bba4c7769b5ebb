"""The generational loop that all six of the paper's configurations share."""

from typing import Any, NamedTuple

import numpy as np

from bpnumba.bpgp.aiming import aimed
from bpnumba.bpgp.archive import Archive, draw, greatest_utility, offer, refill, utility
from bpnumba.bpgp.behavior import UNKNOWN, Modeller, fingerprint_rows, model
from bpnumba.bpgp.drivers import Drivers
from bpnumba.bpgp.evaluation import Tests, evaluate
from bpnumba.bpgp.measures import View, Window
from bpnumba.bpgp.node_store import NO_PROGRAM, NodeStore, collect, has_room, root
from bpnumba.bpgp.operators import (
    GREATEST_INITIAL_DEPTH,
    LEAST_INITIAL_DEPTH,
    MUTATION_DEPTH,
    Breeder,
    grow,
    is_new,
    join,
    plant,
    select_node,
)
from bpnumba.bpgp.survival import Population, give_fitness, rescue, survive
from bpnumba.kernels.containers import tournament
from bpnumba.kernels.jit import counters, kernel
from bpnumba.kernels.rng import Rng, below, uniform
from bpnumba.kernels.routines import call

TRIES = 100  # for a child that is new and not too deep
COUNTS = counters(
    "generations",  # that are complete
    "bred",  # children of the next one
    "evaluated",  # of those
    "mated",  # parents that they took from the mating pool
    "nodes",  # of all programs so far
    "best",  # the last generation's best child
)


class Rules(NamedTuple):
    """The settings that the loop reads."""

    mutation: float
    crossover: float
    insertion: float
    aim: int
    tournament: int
    redraw_seen: bool
    rescues: bool
    learns: bool  # whether REPTree learns a model for each program
    judges: bool  # whether selection needs them; otherwise only the survivors get one


class Run(NamedTuple):
    """The whole state of a run."""

    rules: Rules
    rng: Rng
    tests: Tests
    store: NodeStore
    breeder: Breeder
    modeller: Modeller
    population: Population
    useful: np.ndarray  # [individual]: the places of a child's U(p)
    archive: Archive
    drivers: Drivers
    window: Window
    mates: np.ndarray  # the parents that a selection driver chose
    counts: Any


@kernel
def advance(run: Run, generations: int, bar: float) -> bool:
    """Go on with a `run` for some `generations`, or until a child's error is under `bar`.

    False if it must pause for more room.
    """
    view = View(run.window, run.store, run.population.individuals, run.population.ranking.keys)
    for _ in range(generations):
        if not _make_children(run):
            return False
        _judge_children(run, view)
        _choose_parents(run, view)
        if run.archive.capacity:
            _renew_archive(run, view)
        run.counts.generations += 1
        run.counts.bred = 0
        run.counts.evaluated = 0
        run.counts.mated = 0
        if run.population.individuals[run.counts.best].error < bar:
            break
    return True


@kernel
def _make_children(run: Run) -> bool:
    """Breed and evaluate the next generation. False if it must pause for more room."""
    store = run.store
    counts = run.counts
    individuals = run.population.individuals
    children = run.population.children
    entries = run.archive.entries[: run.archive.cursor.filled]
    greatest = greatest_utility(entries)
    most_nodes = run.breeder.most_nodes
    for child in children[counts.bred :]:
        individuals[child].program = NO_PROGRAM
    while counts.evaluated < len(children):
        if not (has_room(store, most_nodes) or collect(store, individuals, entries)):
            return False
        while counts.bred < len(children) and has_room(store, most_nodes):
            p = individuals[children[counts.bred]]
            p.program = _breed(run, entries, greatest) if counts.generations else _initial(run)
            counts.bred += 1
        evaluate(store, run.tests, individuals, children[counts.evaluated : counts.bred])
        counts.evaluated = counts.bred
        if run.rules.learns or run.archive.capacity:
            fingerprint_rows(store)
        store.cursors.executed = store.cursors.taken
    return not run.rules.learns or store.cursors.largest <= len(run.modeller.places)


@kernel(inline=True)
def _initial(run: Run) -> int:
    """Ramped half-and-half."""
    cursors = run.store.cursors
    code = cursors.code
    taken = cursors.taken
    for _ in range(TRIES):
        cursors.code = code
        cursors.taken = taken
        depth = LEAST_INITIAL_DEPTH + below(
            run.rng, GREATEST_INITIAL_DEPTH - LEAST_INITIAL_DEPTH + 1
        )
        program = grow(run.store, run.breeder, run.rng, depth, 0.5)
        if is_new(run.breeder, root(run.store, program).syntax):
            break
    return program


@kernel(inline=True)
def _breed(run: Run, entries: np.ndarray, greatest: float) -> int:
    """A child, or after too many tries a copy of a parent. An empty archive means mutation."""
    store = run.store
    breeder = run.breeder
    rng = run.rng
    rules = run.rules
    code = store.cursors.code
    taken = store.cursors.taken
    chance = uniform(rng)
    for _ in range(TRIES):
        if rules.mutation < chance <= rules.mutation + rules.crossover:
            part = select_node(store, breeder.path, rng, _parent(run)).place
        elif rules.mutation < chance and len(entries):
            part = entries[draw(entries, greatest, rng)].program
        else:
            part = grow(store, breeder, rng, MUTATION_DEPTH, 0.0)
        parent = _parent(run)
        site = select_node(store, breeder.path, rng, parent)
        joins = rules.insertion > 0 and uniform(rng) <= rules.insertion
        if rules.aim and rules.mutation + rules.crossover < chance and len(entries):
            part = aimed(store, run.tests, rng, run.archive, parent, site.place, rules.aim)
        if joins:
            part = join(store, breeder, rng, site.place, part)
        child = plant(store, breeder, parent, site, part, rules.redraw_seen)
        if child != NO_PROGRAM:
            return child
        store.cursors.code = code
        store.cursors.taken = taken
    return parent


@kernel(inline=True)
def _parent(run: Run) -> int:
    population = run.population
    if not run.drivers.selection:
        winner = population.parents[tournament(run.rng, population.fitness, run.rules.tournament)]
    elif run.counts.mated < len(run.mates):
        winner = run.mates[run.counts.mated]
        run.counts.mated += 1
    else:  # children that were bred again have used up the pool
        winner = run.mates[below(run.rng, len(run.mates))]
    return int(population.individuals[winner].program)


@kernel
def _judge_children(run: Run, view: View) -> None:
    """Note the best child, learn the children's models, and score them by each objective."""
    population = run.population
    children = population.children
    run.counts.best = children[0]
    for child in children:
        p = population.individuals[child]
        best = population.individuals[run.counts.best]
        run.counts.nodes += p.size
        if p.error < best.error or (p.error == best.error and p.size < best.size):
            run.counts.best = child
        if run.rules.learns:
            p.useful = UNKNOWN
    if run.rules.learns and run.rules.judges:
        _model(run, children)
    if run.drivers.learner:
        call(run.drivers.learner, (view, children, run.useful))
    for k, row in enumerate(population.ranking.objectives):
        call(run.drivers.objectives[k], (view, children, population.ranking.keys[row]))


@kernel(inline=True)
def _model(run: Run, chosen: np.ndarray) -> None:
    individuals = run.population.individuals
    model(run.modeller, run.store, run.tests, run.rng, individuals, chosen, run.useful)


@kernel
def _choose_parents(run: Run, view: View) -> None:
    population = run.population
    has_parents = run.counts.generations > 0
    survive(population, has_parents)
    rescues = run.rules.rescues and has_parents
    if rescues:
        call(run.drivers.selection, (view, population.order, run.mates))
        rescue(population, run.mates)
    give_fitness(population)
    if run.drivers.selection and not rescues:
        call(run.drivers.selection, (view, population.parents, run.mates))


@kernel
def _renew_archive(run: Run, view: View) -> None:
    parents = run.population.parents
    if run.drivers.harvest:
        call(run.drivers.harvest, (view, parents, run.archive))
    if run.useful.size:  # which it has if programs get models
        _model(run, parents)
        for parent in parents:
            p = run.population.individuals[parent]
            for part in run.useful[parent, : p.useful]:
                offer(run.archive, run.store, part, utility(p.model_error, p.useful))
            p.useful = 0  # only children that have just survived contribute
    refill(run.archive, run.store, run.rng)
