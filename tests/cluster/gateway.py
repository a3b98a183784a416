"""A TLS gateway on loopback that wants a client certificate, in front of a unix socket.

Usage: gateway.py CERTIFICATE KEY CLIENT_CERTIFICATE SOCKET PORT_FILE
"""

import asyncio
import contextlib
import ssl
import sys
from pathlib import Path


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with contextlib.closing(sink), contextlib.suppress(OSError):
        while data := await source.read(65536):
            sink.write(data)
            await sink.drain()


async def main() -> None:
    certificate, key, client_certificate, socket, port_file = sys.argv[1:]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    context.load_verify_locations(client_certificate)
    context.verify_mode = ssl.CERT_REQUIRED

    async def relay(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_unix_connection(socket)
        await asyncio.gather(copy(from_client, to_server), copy(from_server, to_client))

    server = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    Path(port_file).write_text(f"{server.sockets[0].getsockname()[1]}\n")
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
