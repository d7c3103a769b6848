"""Requests to one Solr, and what their failures mean. pysolr blocks, so they run in threads."""

import asyncio
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import pysolr
import requests

from bothways.connectors.solr.settings import SolrSettings
from bothways.errors import Rejected, Unavailable

Json = dict[str, Any]
Params = Mapping[str, str | int | Sequence[str]]
T = TypeVar("T")

THREADS = 16
TIMEOUT = 10, 180  # seconds to connect, and to answer
REST = 1.0
# pysolr logs a traceback for each failure, and our errors say the same.
_SILENT = logging.Logger("pysolr", logging.CRITICAL)


class Refusal(Rejected):
    """Solr found fault with the request."""


class Client:
    def __init__(self, name: str, settings: SolrSettings, clock: Callable[[], float]) -> None:
        self.name, self.settings, self.clock = name, settings, clock
        self.outages = 0
        self._failed = float("-inf")
        self._threads = ThreadPoolExecutor(THREADS, f"solr-{name}")
        self._session = session = requests.Session()
        session.trust_env = False
        session.mount(settings.url, requests.adapters.HTTPAdapter(pool_maxsize=THREADS))
        session.hooks["response"].append(self._judge)
        session.verify = self._verify = str(settings.ca) if settings.ca else True
        if settings.user and settings.password:
            session.auth = requests.auth.HTTPBasicAuth(
                settings.user.encode(), settings.password.get_secret_value().encode()
            )

    @property
    def resting(self) -> bool:
        return 0 <= self.clock() - self._failed < REST

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._session.close()

    def outage(self, reason: str) -> Unavailable:
        self.outages, self._failed = self.outages + 1, self.clock()
        return Unavailable(f"{self.name}: {reason}")

    async def call(self, path: str, params: Params | None = None, method: str = "GET", **options: Any) -> Json:
        url = f"{self.settings.url}/{path}"
        request = partial(self._session.request, method, url, params=params, timeout=TIMEOUT, **options)
        answer: Json = await self._run(lambda: request().json())
        return answer

    async def add(self, collection: str, documents: list[Json], within_ms: int) -> dict[str, str]:
        """By id, why a document was not written."""
        solr = self._pysolr(collection)
        answer = await self._run(lambda: json.loads(solr.add(documents, commitWithin=within_ms)))
        return {error["id"]: str(error["message"]) for error in answer["responseHeader"].get("errors", ())}

    async def search(self, collection: str, q: str, params: Params, handler: str = "select") -> Json:
        solr = self._pysolr(collection)
        answer: Json = await self._run(lambda: solr.search(q, search_handler=handler, **params).raw_response)
        if answer["responseHeader"].get("partialResults"):
            raise self.outage(f"only a part of {collection} answered")
        return answer

    async def get(self, collection: str, ids: Sequence[str], fields: str) -> dict[str, Json]:
        """The documents as they are now, committed or not."""
        form = {"id": [*ids, "-"], "fl": f"id,{fields}", "expandMacros": "false"}  # one id alone has another shape
        answer = await self.call(f"{collection}/get", method="POST", data=form)
        return {document["id"]: document for document in answer["response"]["docs"]}

    async def commit(self, collection: str) -> None:
        await self._run(lambda: self._pysolr(collection).add([], softCommit=True))

    def _pysolr(self, collection: str) -> Any:
        url = f"{self.settings.url}/{collection}"
        solr = pysolr.Solr(url, timeout=TIMEOUT, verify=self._verify, session=self._session)
        solr.log = _SILENT
        return solr

    async def _run(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except (ValueError, KeyError) as error:
            raise self.outage(f"{self.settings.url} answers, but not as Solr would; check `url`") from error
        except (pysolr.SolrError, OSError) as error:
            cause: BaseException = error
            while deeper := cause.__cause__ or cause.__context__:
                cause = deeper
            raise self.outage(f"no answer from {self.settings.url} ({cause})") from error

    def _judge(self, response: requests.Response, **_: object) -> None:
        """pysolr gives the status only inside a message, so failures are raised here, before it sees them."""
        if (status := response.status_code) == 200:
            return
        try:
            said = f": {response.json()['error']['msg'][:500]}"
        except (ValueError, KeyError, TypeError):
            said = ""
        reason = f"{response.url.partition('?')[0]} answered {status}{said}"
        if status in (401, 403):
            raise self.outage(f"{reason}; check `user` and `password`")
        if status == 413 or (status == 400 and said):
            raise Refusal(f"{self.name}: {reason}")
        raise self.outage(reason)
