"""One term of a dispatcher. After any error it ends, and the next one starts from what is stored."""

import asyncio

from headrace.broker.catalog import Catalog
from headrace.broker.cluster import rpc
from headrace.broker.cluster.election import Election
from headrace.broker.cluster.lease import Lease
from headrace.broker.cluster.membership import Membership
from headrace.broker.storage import QueueStorage
from headrace.broker.tasks import beside
from headrace.dispatch.commands import Commands
from headrace.dispatch.context import LocalRunner, TermContext
from headrace.dispatch.dispatcher import Dispatcher
from headrace.dispatch.job_cache import JobCache
from headrace.dispatch.pod_monitor import PodMonitor
from headrace.dispatch.prefetch import Prefetcher
from headrace.dispatch.recovery import recover
from headrace.dispatch.term_journal import TermJournal
from headrace.dispatch.timers import Timers
from headrace.dispatch.writer import Writer


async def serve_term(
    storage: QueueStorage,
    catalog: Catalog,
    lease: Lease,
    election: Election,
    runner: LocalRunner | None,
    leaving: asyncio.Event,
) -> None:
    """Returns once `leaving` is set and all is saved."""
    membership = Membership(storage, lease)
    async with beside(election.keep(lambda: membership.holders.keys() != {lease.id})) as spawn:
        state, held = await recover(storage)
        journal = TermJournal(storage, state)
        context = TermContext(storage, catalog, state, journal, JobCache(storage, state), spawn)
        dispatcher = Dispatcher(context, lease.id, runner)
        monitor, prefetcher = PodMonitor(context, membership, dispatcher), Prefetcher(context, dispatcher)
        writer = Writer(context, dispatcher, held)
        timers = Timers(context, writer)
        commands = Commands(context, dispatcher, prefetcher, writer, timers)

        async def answer_commands() -> None:
            await dispatcher.recovered.wait()
            async with rpc.answering(storage, rpc.DISPATCHER, commands.run):
                await asyncio.Future()

        spawn(journal.writer.keep_writing())
        spawn(journal.follow(dispatcher.carry_out))
        spawn(membership.follow(monitor.changed.set))
        spawn(monitor.run())
        spawn(prefetcher.read_stream())
        spawn(prefetcher.read_again())
        spawn(prefetcher.fetch_bodies())
        spawn(timers.read_stream())
        spawn(timers.run())
        spawn(writer.run())
        spawn(answer_commands())
        catalog.listeners.append(monitor.changed.set)
        try:
            await leaving.wait()
            dispatcher.stop()
            await journal.catch_up()  # There may be no next term to count the last runs.
            await context.changing.acquire()
            if dispatcher.recovered.is_set():
                await writer.round()
        finally:
            dispatcher.stop()
            catalog.listeners.remove(monitor.changed.set)
