"""The text of documents: where it comes from, when, and how often."""

import asyncio
import io
import zipfile

import httpx
import openpyxl
import pytest

from bothways.connectors.solr import extracting
from bothways.connectors.solr.extractor import extract
from bothways.simulator import Simulator

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def pdf(text):
    stream = f"BT /F1 12 Tf 20 50 Td ({text}) Tj ET"
    font = "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 100]/Contents 4 0 R/Resources{font}>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        body, table = f"{body}{number} 0 obj\n{each}\nendobj\n", f"{table}{len(body):010} 00000 n \n"
    return f"{body}{table}trailer<</Size 5/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF".encode()


def docx(text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        paragraph = f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"
        archive.writestr("word/document.xml", f'<w:document xmlns:w="{WORD}"><w:body>{paragraph}</w:body></w:document>')
    return packed.getvalue()


def xlsx(text):
    book = openpyxl.Workbook()
    book.active["A1"] = text
    book.save(packed := io.BytesIO())
    return packed.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.html"])
def test_text_files_as_users_save_them(name, encoding):
    text = "Le café de Zoë coûte 3 € près de la gare"
    data = (f"<html><body><p>{text}</p><script>hidden()</script></body></html>" if "html" in name else text).encode(
        encoding
    )
    assert extract(data, name, None, "UTF-8").strip() == text


@pytest.mark.parametrize("strategy", ["together", "background"])
async def test_text_is_found_and_extracted_only_when_it_changes(site, strategy):
    a, site.route["text"] = site.a, strategy
    files = {"a.pdf": pdf("lighthouse keeper"), "b.docx": docx("lighthouse lamp"), "c.xlsx": xlsx("lighthouse")}
    files |= {"d.txt": b"old lighthouse", "broken.pdf": b"%PDF-1.4 nothing", "empty.txt": b""}
    for name, content in files.items():
        a.file(f"Files/{name}", content)
    await site.sync()
    assert await site.found(q="lighthouse") == [f"Files/{name}" for name in list(files)[:4]]
    assert (await site.search(q="keeper")).hits[0]["highlights"]["text"] == ["lighthouse <em>keeper</em>"]
    assert site.stored()["Files/broken.pdf"]["text_error"]

    a.set("Files/a.pdf", title="Notes")
    a.update("Files", name="Papers")
    a.write("Papers/d.txt", b"new harbour")
    before = a.simulator and a.simulator.stats["downloads"]
    await site.sync()
    assert await site.found(q="lighthouse") == [f"Papers/{name}" for name in list(files)[:3]]
    assert await site.found(q="harbour") == ["Papers/d.txt"]
    assert not a.simulator or a.simulator.stats["downloads"] == before + 1
    assert await site.differences() == {}


async def test_metadata_only_downloads_nothing(plain):
    plain.a.file("a.txt", b"lighthouse")
    await plain.sync()
    assert await plain.found(q="lighthouse") == [] and plain.a.simulator.stats["downloads"] == 0
    plain.route["text"] = "background"
    await plain.sync()
    assert await plain.found(q="lighthouse") == ["a.txt"]


@pytest.mark.parametrize("mapping", [[], [{"keep": "cm:title"}]])
async def test_index_control_is_obeyed(site, mapping):
    a, site.route["text"], site.route["mapping"] = site.a, "together", mapping
    for name in ("all.txt", "no text.txt", "nothing.txt"):
        a.file(name, b"lighthouse")
    await site.sync()
    a.update("no text.txt", properties={"cm:isContentIndexed": False})
    a.update("nothing.txt", properties={"cm:isIndexed": False})
    await site.sync()
    assert await site.found(q="lighthouse") == ["all.txt"]
    assert await site.found() == ["all.txt", "no text.txt"]


async def test_slow_text_holds_up_no_metadata_not_even_its_own(plain, monkeypatch):
    release = asyncio.Event()

    async def slow(*_):
        await release.wait()
        return extracting.Text("lighthouse")

    monkeypatch.setattr(extracting.Extractor, "text", slow)
    plain.route["text"] = "background"
    folder = plain.a.id()
    for start in (0, 600):  # more than a host runs at once
        nodes = [{"name": f"{number}.txt", "nodeType": "cm:content"} for number in range(start, start + 600)]
        for node in plain.a.call("POST", f"/nodes/{folder}/children", json=nodes):
            plain.a.call("PUT", f"/nodes/{node['id']}/content", content=b"text")
    async with plain.running():
        await plain.eventually(lambda: len(plain.stored("path")) == 1200)
        plain.a.set("1199.txt", title="Edited")
        await plain.eventually(lambda: plain.stored("path,title")["1199.txt"].get("title"))
        release.set()
        await plain.eventually(lambda: all("text" in each for each in plain.stored("path,text").values()))
    assert await plain.found(q="edited lighthouse") == ["1199.txt"]


class Transforming(httpx.AsyncBaseTransport):
    """The simulator with a transform engine, which answers as Alfresco's source says that one does."""

    def __init__(self, simulator: Simulator):
        self.inner, self.failing = simulator.transport(), False

    async def handle_async_request(self, request):
        if not request.url.path.endswith("/textContent"):
            return await self.inner.handle_async_request(request)
        if self.failing:
            return httpx.Response(204, headers={"X-Alfresco-transformStatus": "transformFailed"})
        return httpx.Response(200, content="séance from the engine".encode())


async def test_alfresco_s_own_text_comes_first_and_ours_stands_in(plain, monkeypatch):
    transport = Transforming(plain.a.simulator)
    monkeypatch.setattr("bothways.connectors.alfresco.session.network", lambda _: transport)
    plain.route |= {"text": "background", "text_limit": 11}
    plain.a.file("a.txt", b"lighthouse")
    await plain.sync()
    assert plain.stored()["a.txt"]["text"] == "séance from" and plain.a.simulator.stats["downloads"] == 0
    transport.failing = True
    plain.a.file("b.txt", b"harbour")
    await plain.sync()
    assert await plain.found(q="harbour") == ["b.txt"]


async def test_a_document_that_crashes_the_extractor_costs_only_its_text(plain, monkeypatch, tmp_path):
    program = tmp_path / "crashing.py"
    program.write_text(
        "import os\nfrom bothways.connectors.solr import extractor\n"
        "extractor.extract = lambda data, *_: os._exit(1) if data == b'bad' else data.decode()\nextractor.main()"
    )
    monkeypatch.setattr(extracting, "PROGRAM", program)
    plain.route["text"] = "together"
    for name in ("good", "bad", "fine"):
        plain.a.file(f"{name}.txt", name.encode())
    await plain.sync()
    assert {path: each.get("text") for path, each in plain.stored().items()} == {
        "good.txt": "good",
        "bad.txt": None,
        "fine.txt": "fine",
    }
