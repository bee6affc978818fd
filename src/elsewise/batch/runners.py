"""Runs a job's tasks on this machine."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any

import cloudpickle
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from elsewise.batch.blocks import Block
from elsewise.batch.work import Work
from elsewise.core.errors import InputError

Task = Callable[..., Any]  # a method of `Work`
Outcomes = Generator[tuple[Any, Any], None, None]
TASKS_PER_WORKER = 2  # one running and one waiting
_IDLE_SECONDS = 60  # after which a process ends, so that a killed client leaves none for long
_received: list[Work] = []  # in a process of the pool


class Runner:
    """Runs tasks one after another, in this process."""

    def __init__(self, work: Work) -> None:
        self.work = work

    def run(self, task: Task, items: Iterable[Any]) -> Outcomes:
        """Each item with its outcome, in any order."""
        return ((item, task(self.work, item)) for item in items)

    def ingest_frame(self, frame: Any, columns: list[Any]) -> list[list[Block]]:
        """One graph for all partitions of a Dask frame, so that what they share is computed once."""
        import dask

        tasks = partition_tasks(frame, columns, lambda *given: self.work.ingest_partition(columns, *given))
        return list(dask.compute(*tasks, scheduler="synchronous"))


class Pool(Runner):
    def __init__(self, work: Work, executor: ProcessPoolExecutor, processes: int) -> None:
        super().__init__(work)
        self.executor, self.processes = executor, processes

    def run(self, task: Task, items: Iterable[Any]) -> Outcomes:
        try:
            yield from windowed(
                items,
                lambda item: self.executor.submit(_run_received, task, item),
                lambda futures: wait(futures, return_when=FIRST_COMPLETED).done,
                lambda: self.processes,
            )
        except BrokenExecutor as error:
            raise InputError(
                "A worker process died, perhaps for lack of memory.",
                "Finished parts are kept: run the job again, with a lower `n_jobs` if it recurs.",
            ) from error


@contextmanager
def pool(work: Work, processes: int) -> Iterator[Runner]:
    setup = packed(work), max(cpu_count() // processes, 1)
    executor = ProcessPoolExecutor(processes, timeout=_IDLE_SECONDS, initializer=_receive, initargs=setup)
    try:
        yield Pool(work, executor, processes)
    finally:
        executor.shutdown(kill_workers=True)


def windowed(
    items: Iterable[Any],
    submit: Callable[[Any], Any],
    wait_for_some: Callable[[list[Any]], Iterable[Any]],
    workers: Callable[[], int],
) -> Outcomes:
    """Each item with the result of its future. Only a few futures per worker exist at a time."""
    waiting, in_flight = iter(items), dict[Any, Any]()
    try:
        while True:
            room = TASKS_PER_WORKER * max(workers(), 1) - len(in_flight)
            in_flight.update((submit(item), item) for item in islice(waiting, max(room, 0)))
            if not in_flight and room > 0:
                return
            for future in wait_for_some(list(in_flight)):
                yield in_flight.pop(future), future.result()
    finally:
        for future in in_flight:
            future.cancel()


def partition_tasks(frame: Any, columns: list[Any], ingest: Callable[[Any, int], list[Block]]) -> list[Any]:
    from dask import delayed

    partitions = frame[list(dict.fromkeys(columns))].to_delayed()
    return [delayed(ingest, pure=False)(partition, number) for number, partition in enumerate(partitions)]


def packed(work: Work) -> bytes:
    try:
        return bytes(cloudpickle.dumps(work))
    except Exception as error:
        raise InputError(
            f"The explainer cannot be sent to other processes: {error}.",
            "Let the model open its files and connections when it is called, or run with n_jobs=1 and no client.",
        ) from error


def _receive(content: bytes, threads: int) -> None:
    _received.append(cloudpickle.loads(content))
    threadpool_limits(threads)


def _run_received(task: Task, item: Any) -> Any:
    return task(_received[0], item)
