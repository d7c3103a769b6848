"""What the config says about one Jackrabbit."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from bothways.connectors.basic import BasicSettings
from bothways.mapping.settings import Several

# In the order of their bits in a JCR event mask.
EVENTS = ("nodeadded", "noderemoved", "propertyadded", "propertyremoved", "propertychanged", "nodemoved", "persist")


class JcrSettings(BasicSettings):
    url: str = Field(description="The remoting servlet, such as https://cms.example.org/server.")
    workspace: str = Field("default", min_length=1, description="The workspace to read.")
    feed: Literal["auto", "journal", "subscription", "none"] = Field(
        "auto", description="How changes are found. `auto`: a subscription, and the journal for its gaps."
    )
    overlap: float = Field(10, ge=3, le=600, description="Seconds of the journal to read again, for slow saves.")
    path: str = Field("/", pattern="^/", description="Follow only the events at or below this path.")
    deep: bool = Field(True, description="With `false`, only those of that node and of its children.")
    events: tuple[str, ...] = Field(EVENTS[:-1], description="The kinds of event to follow: names, or a JCR bit mask.")
    identifiers: Several[str] = Field((), description="Follow only the nodes with these identifiers, and children.")
    node_types: Several[str] = Field((), description="Follow only the nodes of these types or mixins, and children.")

    @field_validator("events", mode="before")
    @classmethod
    def _named(cls, given: object) -> tuple[str, ...]:
        if str(given).isdecimal() and 0 < (mask := int(str(given))) < 1 << len(EVENTS):
            given = [name for bit, name in enumerate(EVENTS) if mask >> bit & 1]
        words = given if isinstance(given, list | tuple) else str(given).split(",")
        names = {str(word).strip().lower().replace("_", "").replace("-", "") for word in words}
        if not names <= set(EVENTS) or not names - {"persist"}:
            raise ValueError(f"must be a mask from 1 to 63, or some of: {', '.join(EVENTS[:-1])}")
        return tuple(name for name in EVENTS[:-1] if name in names)

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        if max(self.user + self.password.get_secret_value()) > "\xff":
            raise ValueError("Jackrabbit takes only ISO-8859-1 characters in `user` and `password`")
        return self
