"""Listeners of the channel layer, on a real Redis."""

import asyncio
import logging

from channels.layers import get_channel_layer

from trials.runs.notify import live


def test_listeners_that_subscribe_while_the_layer_reconnects_log_no_error_and_get_messages(redis, settings, caplog):
    backend = "channels_redis.pubsub.RedisPubSubChannelLayer"
    settings.CHANNEL_LAYERS = {"default": {"BACKEND": backend, "CONFIG": {"hosts": [redis.url]}}}
    groups, heard, tasks = [], set(), []

    def join():
        groups.append(group := f"group{len(groups)}")
        tasks.append(asyncio.ensure_future(live.listen(group, lambda _message: heard.add(group))))

    async def wait_until_all_hear():
        heard.clear()
        async with asyncio.timeout(30):
            while heard != set(groups):
                for group in groups:
                    await get_channel_layer().group_send(group, {"type": "test"})
                await asyncio.sleep(0.05)

    async def cut_and_join():
        join()
        await wait_until_all_hear()
        for turns in range(0, 12, 2):  # Each round, the newcomer meets another stage of the reconnection.
            join()
            for _ in range(turns):
                await asyncio.sleep(0)
            redis.ask("CLIENT", "KILL", "TYPE", "pubsub")
            await wait_until_all_hear()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    asyncio.run(cut_and_join())
    assert [record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR] == []
