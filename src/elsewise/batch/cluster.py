"""Runs a job's tasks on a Dask cluster. Only this module needs the extra."""

import pickle
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from elsewise.batch.blocks import Block
from elsewise.batch.runners import Outcomes, Runner, Task, packed, partition_tasks, windowed
from elsewise.batch.work import Work
from elsewise.core.errors import InputError

try:
    from distributed import Client, KilledWorker, WorkerPlugin, get_worker
except ImportError as error:
    raise InputError("A cluster needs Dask.", "Install it with: pip install 'elsewise[dask]'") from error

_RECOUNT_SECONDS = 2  # between looks for new workers while no task ends


class _WorkPlugin(WorkerPlugin):
    """The scheduler keeps a plugin and gives it to every worker that joins; scattered data dies with its holders."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.work: Work | None = None

    def setup(self, worker: Any) -> None:
        self._unpacking = threading.Lock()  # made on the worker, since a lock cannot be pickled

    def run(self, content: bytes, *more: Any) -> Any:
        task, item = pickle.loads(content)
        return task(self._opened(), item, *more)

    def _opened(self) -> Work:
        # In a task rather than in `setup`, where it would stall the worker's heartbeat and its errors would be lost.
        with self._unpacking:
            if self.work is None:
                try:
                    self.work, self.content = pickle.loads(self.content), b""
                except (ImportError, AttributeError) as error:
                    raise InputError(
                        f"A worker cannot load the explainer: {error}.", "Give the workers the client's packages."
                    ) from error
            return self.work


class Cluster(Runner):
    def __init__(self, work: Work, client: Client, plugin: str) -> None:
        super().__init__(work)
        self.client, self.plugin = client, plugin

    def run(self, task: Task, items: Iterable[Any]) -> Outcomes:
        ended = threading.Event()

        def submit(item: Any) -> Any:
            future = self.client.submit(self._as_closure(task, item), pure=False)
            future.add_done_callback(lambda _: ended.set())
            return future

        def wait_for_some(futures: list[Any]) -> list[Any]:
            ended.wait(_RECOUNT_SECONDS)  # `distributed.wait` serves only the default client
            ended.clear()
            return [future for future in futures if future.done()]

        return windowed(items, submit, wait_for_some, lambda: len(self.client.nthreads()))

    def ingest_frame(self, frame: Any, columns: list[Any]) -> list[list[Block]]:
        tasks = partition_tasks(frame, columns, self._as_closure(Work.ingest_partition, columns))
        return list(self.client.compute(tasks, sync=True))

    def _as_closure(self, task: Task, item: Any) -> Callable[..., Any]:
        """The task as a closure over bytes, which the scheduler can unpickle without importing elsewise."""
        plugin, content = self.plugin, pickle.dumps((task, item))

        def elsewise(*more: Any) -> Any:
            return get_worker().plugins[plugin].run(content, *more)

        return elsewise


@contextmanager
def cluster(work: Work, client: Any) -> Iterator[Runner]:
    with ExitStack() as stack:
        if isinstance(client, str):
            try:
                client = stack.enter_context(Client(client, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {client!r}: {error}.", "Check the address.") from error
        if not isinstance(client, Client) or client.asynchronous or client.status != "running":
            raise InputError(
                f"`client` must be an open, blocking Dask client or a scheduler's address, not {client!r}."
            )
        _unregister_abandoned(client)
        plugin = f"elsewise {client.id} {work.folder.run}"
        stack.callback(_unregister, client, plugin)
        with suppress(OSError):  # a worker died as it was being told; the scheduler has the plugin by then
            client.register_plugin(_WorkPlugin(packed(work)), name=plugin)
        try:
            yield Cluster(work, client, plugin)
        except KilledWorker as error:
            raise InputError(
                "One task was running on several workers when they died, perhaps for lack of memory.",
                "Finished parts are kept: see the workers' logs, then run the job again.",
            ) from error


def _unregister(client: Client, plugin: str) -> None:
    with suppress(Exception):  # the next job unregisters what is left, and this must not hide why the job ended
        client.unregister_worker_plugin(plugin)


def _unregister_abandoned(client: Client) -> None:
    """A killed client leaves its explainer in the memory of every worker."""
    plugins, clients = client.run_on_scheduler(
        lambda dask_scheduler: (list(dask_scheduler.worker_plugins), list(dask_scheduler.clients))
    )
    for name in plugins:
        if name.startswith("elsewise ") and name.split()[1] not in clients:
            _unregister(client, name)
