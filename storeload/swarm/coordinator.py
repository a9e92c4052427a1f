"""Runs one load test from the master, or from the only process: it shares out the work and gathers what lands."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from storeload.errors import InputError
from storeload.protocol import Opened
from storeload.scenario.model import Scenario
from storeload.swarm.course import Course
from storeload.swarm.link import Clock, Outbox


class Coordinator:
    """Answers the crews' messages. `Run` decides when things happen."""

    clock: Clock

    def __init__(
        self,
        scenario: Scenario,
        outbox: Outbox,
        targets_of: Mapping[str, Sequence[int]],
        end: Callable[[str], None],
    ) -> None:
        """`targets_of` gives the targets that each user class can read."""
        self.scenario = scenario
        self.courses: list[Course] = []
        self.prepared: dict[str, str | None] = {}
        """The workers that have answered, each with its problem if it had one."""
        self.halted: set[str] = set()
        self.warnings: list[str] = []
        self._outbox = outbox
        self._targets_of = targets_of
        self._end = end

    def on_prepared(self, worker: str, opened: Sequence[Sequence[Any]], problem: str | None = None) -> None:
        for index, readers in enumerate(opened):
            for reader in map(Opened.model_validate, readers):
                if index == len(self.courses):
                    self.courses.append(Course(self.scenario, self.scenario.targets[index], reader))
                course = self.courses[index]
                course.add_reader(reader)
                if (reader.samples, reader.arrays) != (course.opened.samples, course.opened.arrays):
                    problem = f"{course.target.url}: readers see different datasets there. Give all the same one."
        self.prepared[worker] = problem

    def check_budget_can_be_kept(self) -> None:
        for course in self.courses:
            if (self.scenario.max_bytes or self.scenario.max_requests) and not course.opened.counted_by:
                raise InputError(
                    f"{course.target.url}: its traffic cannot be counted, so no budget can be kept. Use -t or --epochs."
                )

    def check_caches_can_be_preserved(self) -> None:
        for course in self.courses:
            if course.target.cache_preserve and len(course.caches) > 1:
                raise InputError(
                    f"{course.target.name}: --cache-preserve needs one cache, and the readers would fill "
                    f"{len(course.caches)}. Use --cache multiprocess on one machine, or a single reader."
                )

    def on_seat(self, worker: str, ticket: int, user_class: str) -> None:
        def crowding(index: int) -> tuple[bool, float]:
            users = self.courses[index].users.total()
            return users > 0, (users + 0.5) / self.courses[index].target.weight

        unread = [index for index in self._targets_of.get(user_class, ()) if not self.courses[index].ledger.done]
        if unread:
            index = min(unread, key=crowding)
            self.courses[index].change_users(worker, +1, self.clock.now())
            self._outbox.send("seated", worker, ticket=ticket, target=index)

    def on_leave(self, worker: str, target: int) -> None:
        self.courses[target].change_users(worker, -1, self.clock.now())
        self._end_if_over()

    def on_lease(self, worker: str, target: int, needed: int, spare: int) -> None:
        self.courses[target].parked[worker] = (needed, spare)
        self._serve(target)

    def on_report(
        self,
        worker: str,
        target: int,
        landed: Sequence[Sequence[Any]],
        training: Sequence[float] = (0, 0),
        loads: Sequence[tuple[str, int, float, float]] = (),
        unread: Sequence[int] = (),
    ) -> None:
        course = self.courses[target]
        for tally in course.open_tallies(self.clock.now()):
            tally.add_training(*training)
            for kind, pid, busy, wall in loads if course.finished_at is None else ():
                tally.add_load(kind, f"{worker}/{pid}", busy, wall)
        course.add_landed(worker, landed)
        if unread:
            course.ledger.take_back(worker, unread)
        self._serve(target)
        self._end_if_over()

    def on_halted(self, worker: str, abandoned: Sequence[int], problems: Sequence[str]) -> None:
        for course, batches in zip(self.courses, abandoned, strict=False):
            course.abandoned += batches
        self.warnings += [problem for problem in problems if problem not in self.warnings]
        self.halted.add(worker)

    def lose(self, worker: str) -> int:
        """Hands a worker's unread batches to the others, and gives their count."""
        unread = 0
        for index, course in enumerate(self.courses):
            course.parked.pop(worker, None)
            course.change_users(worker, -course.users[worker], self.clock.now())
            unread += course.ledger.take_back(worker)
            self._serve(index)
        self._end_if_over()
        return unread

    def _serve(self, index: int) -> None:
        course = self.courses[index]
        for worker in list(course.parked):
            # In a single process, each answer can bring the next request before this loop goes on.
            if worker not in course.parked or self._budget_spent():
                continue
            numbers = None if course.ledger.done else course.ledger.lease(worker, *course.parked[worker])
            if numbers != []:
                del course.parked[worker]
                self._outbox.send("granted", worker, target=index, numbers=numbers)

    def _budget_spent(self) -> bool:
        limits = (self.scenario.max_requests, self.scenario.max_bytes)
        totals = map(sum, zip(*(course.spent for course in self.courses), strict=True)) if any(limits) else (0, 0)
        return any(limit and total >= limit for limit, total in zip(limits, totals, strict=True))

    def _end_if_over(self) -> None:
        if all(course.finished_at is not None for course in self.courses):
            self._end("epochs")
        elif self._budget_spent():
            self._end("budget")
