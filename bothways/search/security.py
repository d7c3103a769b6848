"""The rule of Alfresco's own search: (a reader, the owner or an administrator) and not denied."""

from bothways.connectors.base import Person
from bothways.connectors.solr import tokens


def security_filter(source: str, person: Person | None, acl_collection: str | None) -> dict[str, str]:
    """The Solr parameters that limit a query to what `person`, a user of the system named `source`, may read.

    With no person, or no ACL collection, that is what everyone may read. Send all of them, and let no visitor add or
    replace any: Solr takes a missing one for "nobody is denied". More filters go in a list with this `fq`.
    """

    def listed(name: str, field: str, terms: str) -> dict[str, str]:
        """Documents with one of the terms in their shared permissions, or in their own."""
        return {
            name: f"{{!bool should=${name}_own should=${name}_shared}}",
            f"{name}_shared": f"{{!join fromIndex={acl_collection} from=id to=acl score=none v=${name}_own}}",
            f"{name}_own": f"{{!terms f={field} v={terms}}}",
        }

    if acl_collection is None:
        return {"fq": f"{{!term f=readers v={tokens.PUBLIC}}}", "expandMacros": "false"}
    if person is None:
        return {"fq": "{!bool filter=$s_read}", **listed("s_read", "readers", tokens.PUBLIC), "expandMacros": "false"}
    names = sorted(tokens.token(source, authority) for authority in {person.name, *person.authorities})
    roles = [tokens.PUBLIC, *[tokens.role(source, tokens.ADMINISTRATORS)] * person.administrator]
    return {
        "fq": "{!bool should=$s_read should=$s_owned must_not=$s_deny}",
        **listed("s_read", "readers", "$s_terms"),
        **listed("s_deny", "denied", "$s_terms"),
        **listed("s_known", "readers", tokens.role(source, tokens.OWNER)),
        "s_terms": ",".join([*roles, *names]),
        "s_owned": "{!bool filter=$s_owner filter=$s_known}",
        "s_owner": "{!term f=owner v=$s_user}",
        "s_user": tokens.token(source, person.name),
        "expandMacros": "false",
    }
