"""A relay that holds every byte back by 25 ms each way: `delay.py FROM TO`.

An address is host:port, or a socket's path, which reaches across network namespaces.
"""

import asyncio
import sys
import time

SECONDS = 0.025


async def carry(reader, writer, seconds):
    held = asyncio.Queue()

    async def release():
        while (item := await held.get())[1]:
            await asyncio.sleep(item[0] - time.monotonic())
            writer.write(item[1])
            await writer.drain()
        writer.close()

    releasing = asyncio.create_task(release())
    while data := await reader.read(1 << 20):
        held.put_nowait((time.monotonic() + seconds, data))
    held.put_nowait((0, b""))
    await releasing


async def main(source, target):
    """The end that listens on a port does the holding."""
    near = ":" in source

    async def join(reader, writer):
        far = (
            asyncio.open_unix_connection(target)
            if near
            else asyncio.open_connection(*target.split(":"))
        )
        back, onward = await far
        ways = carry(reader, onward, SECONDS * near), carry(back, writer, SECONDS * near)
        await asyncio.gather(*ways, return_exceptions=True)

    start = (
        asyncio.start_server(join, *source.split(":"))
        if near
        else asyncio.start_unix_server(join, source)
    )
    server = await start
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
