"""The commands for a Solr index: names, options and help."""

from typing import Any

import click

from bothways.cli import options
from bothways.cli.options import current, execute


@click.command()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("--as", "user", metavar="USER", help="Find what this user may read. Without it, what everyone may.")
@click.option("--where", multiple=True, metavar="FIELD=VALUE", help="Only with this value. May be repeated.")
@click.option("--under", metavar="ID", help="Only below this folder.")
@click.option("--box", metavar="W,S,E,N", help="Only what touches this box on the map, in degrees.")
@click.option("--polygon", metavar="SHAPE", help="Only what touches this WKT or GeoJSON shape.")
@click.option("--near", metavar="LAT,LON,KM", help="Only within this distance of a point.")
@click.option("--facet", multiple=True, metavar="FIELD", help="Count the hits by this field. May be repeated.")
@click.option("--sort", type=click.Choice(["relevance", "newest", "oldest", "largest"]), default="relevance")
@click.option("--start", type=int, default=0, metavar="N", help="Skip this many hits.")
@click.option("--rows", type=int, default=10, metavar="N", show_default=True, help="Per page.")
@options.routes
@options.json
@options.config
def search(words: tuple[str, ...], user: str | None, **question: Any) -> None:
    """Search a Solr index with a user's permissions.

    TEXT is words that must all occur. It may hold "a phrase", a prefix*, -without and OR.
    """
    from bothways.cli import searching

    execute(searching.search(current(), user, question | {"q": " ".join(words)}))


@click.command("search-server")
@click.option("--port", type=click.IntRange(0, 65535), default=8401, show_default=True, help="0 takes any free port.")
@click.option(
    "--bind", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="Put TLS in front of any other."
)
@click.option("--anonymous", is_flag=True, help="Let visitors who do not sign in find what every user may read.")
@options.routes
@options.config
def search_server(port: int, bind: str, anonymous: bool) -> None:
    """Serve GET /search to users who sign in as they do to Alfresco."""
    from bothways.cli import searching

    execute(searching.serve(current(), bind, port, anonymous), service=True)


@click.command()
@click.argument("system")
@click.option("--force", is_flag=True, help="Even if the collection still differs from its sources.")
@options.config
def switch(system: str, force: bool) -> None:
    """Point a Solr system's alias at its collection, once that is complete."""
    from bothways.cli import searching

    execute(searching.switch(current(), system, force))


COMMANDS = search, search_server, switch
