"""`likelier serve`"""

import gc
import logging
import re
import signal
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from likelier.cli import options
from likelier.server.settings import Settings

log = logging.getLogger(__name__)

# The rest of the package quotes the cells of a table, which must stay out of a server's log.
_LOGGED = ("likelier.cli", "likelier.engine", "likelier.server", "likelier.workbench")


def serve(
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="A model's folder or Hub name, or NAME=FOLDER to rename it. Repeat for more: the "
            "first answers to jev-latest. [default: built in]"
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free port.")] = 8000,
    api_key: Annotated[
        list[str] | None,
        typer.Option(envvar="LIKELIER_API_KEY", help="A key to demand. Repeat to accept several."),
    ] = None,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Allow an address beyond loopback with no key.")
    ] = False,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A DNS name of this server. Repeat for more.")
    ] = None,
    max_body_mb: Annotated[
        int, typer.Option(min=1, help="The largest body, after decompression.")
    ] = Settings.max_body_bytes >> 20,
    max_questions: Annotated[
        int, typer.Option(min=1, help="The most questions in a request.")
    ] = Settings.max_questions,
    max_tokens: Annotated[
        int, typer.Option(min=1, help="The most tokens in a request.")
    ] = Settings.max_tokens,
    max_requests: Annotated[
        int, typer.Option(min=1, help="The most requests in progress.")
    ] = Settings.max_requests,
    max_wait: Annotated[
        float, typer.Option(min=0, help="Refuse a request that would queue for more seconds.")
    ] = Settings.max_wait_seconds,
    cache_mb: Annotated[
        int, typer.Option(min=0, help="Each model's memory for repeated states.")
    ] = 256,
    workbench: Annotated[bool, typer.Option(help="Serve the workbench at /.")] = True,
    workbench_dir: Annotated[
        Path, typer.Option(help="Where the workbench keeps its tables, labels and models.")
    ] = Path("likelier-workbench"),
    max_upload_mb: Annotated[
        int, typer.Option(min=1, help="The largest table to upload to the workbench.")
    ] = 100,
    trunk: Annotated[
        str | None, typer.Option(help="The encoder for the workbench's fits. [default: as in fit]")
    ] = None,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Serve the System One HTTP API, and the workbench."""
    from likelier.server.listening import http_server, listen, url_of

    settings = Settings(
        keys=tuple(api_key or ()),
        hosts=tuple(allow_host or ()),
        max_body_bytes=max_body_mb << 20,
        max_questions=max_questions,
        max_tokens=max_tokens,
        max_requests=max_requests,
        max_wait_seconds=max_wait,
    )
    beyond_loopback = no_auth or bool(settings.keys)
    with listen(host, port, beyond_loopback=beyond_loopback) as listener, ExitStack() as stack:
        from likelier.loading import load
        from likelier.server.app import create_app
        from likelier.server.registry import Registry
        from likelier.server.service import Service
        from likelier.server.threads import on_brief_thread

        registry = Registry()
        loaded = partial(load, device=device, precision=precision, cache_mb=cache_mb)

        def load_models() -> None:
            for name, source in map(_named, model) if model else [(None, None)]:
                registry.add(loaded(source), name)

        on_brief_thread(load_models)
        app = create_app(service := Service(settings, registry))
        if workbench:
            from likelier.fitting.settings import FitSettings
            from likelier.workbench.bench import Workbench
            from likelier.workbench.routes import add_workbench

            fitting = {"trunk": trunk, "device": device, "precision": precision}
            bench = Workbench(service, workbench_dir, loaded, FitSettings.model_validate(fitting))
            add_workbench(app, stack.enter_context(bench), max_upload_mb << 20)
        for handler in logging.getLogger("likelier").handlers:
            handler.addFilter(lambda record: record.name.startswith(_LOGGED))
        server = http_server(app)
        gc.freeze()  # A full collection would walk all of torch's objects, and stall every request.
        # uvicorn raises the signal again once it has drained. That is a clean exit.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        log.info("Serving %s at %s", ", ".join(registry.models), url_of(listener))
        if workbench:
            log.info(
                "Open that address for the workbench. It saves to %s", workbench_dir.absolute()
            )
        server.run([listener])


def _named(argument: str) -> tuple[str | None, str]:
    match = re.fullmatch(r"([\w.-]+)=(.+)", argument)
    return (match[1], match[2]) if match and not Path(argument).exists() else (None, argument)
