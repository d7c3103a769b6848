"""MARC in a chain."""

from typing import Any, Self

from pydantic import Field, model_validator

from bothways.chains.codecs import formats as codecs
from bothways.chains.parts import PartSettings, as_bytes
from bothways.connectors.marc import formats
from bothways.connectors.marc.making import RecordMaker
from bothways.connectors.marc.reading import properties_of
from bothways.connectors.marc.records import check
from bothways.connectors.marc.settings import RecordRules, Selector


class MarcCodecSettings(PartSettings):
    format: formats.Format = Field("iso2709", description="To send. Any of the three is received.")
    charset: formats.Charset = Field("utf-8", description="To send ISO 2709 in.")
    record: RecordRules | None = Field(None, description="How fields become a record. Else they are MARC-in-JSON.")
    properties: dict[str, Selector] = Field({}, description="How a record becomes fields. Else it is MARC-in-JSON.")

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.charset == "marc-8" and self.format != "iso2709":
            raise ValueError("only iso2709 can be in marc-8")
        return self


class MarcCodec(codecs.Format):
    """It sends one record or a list of them, and receives a list."""

    Settings = MarcCodecSettings
    settings: MarcCodecSettings

    def __init__(self, settings: MarcCodecSettings) -> None:
        super().__init__(settings)
        self.mime = formats.MIME[settings.format]
        self._make = settings.record and RecordMaker(settings.record, settings.charset == "marc-8")

    def write(self, payload: Any) -> bytes:
        if isinstance(payload, list):
            return formats.collection(map(self.write, payload), self.settings.format)
        record = self._make(payload) if self._make else check(formats.from_dict(payload))
        return formats.write(record, self.settings.format, self.settings.charset)

    def read(self, payload: Any) -> list[dict[str, Any]]:
        records, wanted = [], self.settings.properties
        for number, record in enumerate(formats.read_bytes(as_bytes(payload)), 1):
            if isinstance(record, ValueError):
                raise ValueError(f"record {number}: {record}")
            records.append(properties_of(record, wanted) if wanted else formats.to_dict(record))
        return records
