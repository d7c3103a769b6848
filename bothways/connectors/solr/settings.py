"""What the config says about one Solr, and about a route to it."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from bothways.connectors.base import SystemSettings
from bothways.connectors.web import web_address
from bothways.mapping.settings import Several
from bothways.routes import RouteRules

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$")]
FieldName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,99}$")]


class SolrSettings(SystemSettings):
    url: str = Field(description="The server's address, with or without /solr.")
    collection: Name = Field(description="The collection, or core, for documents. Bothways creates it.")
    acl_collection: Name | None = Field(None, description="The one for permissions. Without it the index is public.")
    alias: Name | None = Field(None, description="SolrCloud: the name that searches use, so that a rebuild has no gap.")
    shards: int = Field(1, ge=1, le=256, description="SolrCloud: the shards of a new `collection`.")
    replicas: int = Field(1, ge=1, le=16, description="SolrCloud: the replicas of each.")
    home: Path | None = Field(None, description="Standalone: Solr's home folder as seen from here, to create cores in.")
    user: str | None = Field(None, description="For Solr's Basic authentication.")
    password: SecretStr | None = Field(None, description="That account's password.")
    ca: Path | None = Field(None, description="PEM file of the authorities to trust, in place of the system's.")

    @field_validator("url")
    @classmethod
    def _web_address(cls, text: str) -> str:
        url = web_address(text, "http://127.0.0.1:8983/solr")
        if "/solr/" in (url.path or "").rstrip("/"):
            raise ValueError("must end at /solr. Name the collection under `collection`")
        return text.rstrip("/").removesuffix("/solr") + "/solr"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [name for name in (self.collection, self.acl_collection, self.alias) if name]
        if len(set(names)) < len(names):
            raise ValueError("`collection`, `acl_collection` and `alias` must differ")
        if (self.user is None) != (self.password is None):
            raise ValueError("`user` and `password` go together")
        return self


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class OwnField(Section):
    property: str = Field(description="The property, as the route's mapping leaves it.")
    type: Literal["string", "text", "integer", "number", "boolean", "date"] = Field(
        "string", description="`string` matches whole values and can be a facet; `text` matches words."
    )
    multiple: bool = Field(False, description="Whether it can have several values.")


class Location(Section):
    shape: Several[str] = Field((), description="Properties that hold WKT or GeoJSON. The first with a value counts.")
    latitude: str = Field("cm:latitude", description="Failing those, the property with a point's latitude.")
    longitude: str = Field("cm:longitude", description="And the one with its longitude.")


class SolrRules(RouteRules):
    text: Literal["none", "together", "background"] = Field(
        "background", description="Index no text; text in one write with the metadata; or text after it."
    )
    text_limit: int = Field(1_000_000, ge=1, le=20_000_000, description="Characters of text indexed per document.")
    fields: dict[FieldName, OwnField] = Field({}, description="Solr fields of your own, by name.")
    location: Location = Field(Location.model_validate({}), description="Where a node's place on the map comes from.")

    @field_validator("fields", mode="before")
    @classmethod
    def _shorthand(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            return fields
        return {name: {"property": each} if isinstance(each, str) else each for name, each in fields.items()}
