"""Actions, and the older web scripts that Share uses: the form processor and check-out."""

from ..core import copies, edits, locks, rules, tree, versions
from ..core.errors import Refusal
from ..core.values import convert
from ..wire import Response, text_response
from .call import Call, Json
from .routing import route


def _perform(call: Call, action: Json, node_ref: str) -> None:
    name = action["actionDefinitionName"]
    if name == "composite-action":
        for step in action.get("actions", ()):
            _perform(call, step, node_ref)
    else:
        rules.run_action(call.repo, name, call.node(node_ref), action.get("parameterValues", {}))


@route("POST /service/api/actionQueue", blunt=True)
def run_action(call: Call) -> Json | Response:
    action = call.json()
    if action["actionDefinitionName"] == "import" and call.faults.refuse_packages:
        return text_response(403, "<html><body>Forbidden</body></html>")  # as from a proxy
    _perform(call, action, action["actionedUponNode"])
    return {"data": {"status": "success", "actionedUponNode": action["actionedUponNode"], "action": action}}


@route("POST /action-executions", 202)
def queue_action(call: Call) -> Json:
    """Alfresco runs it in the background. Here it is done by the time of the answer."""
    body = call.body("actionDefinitionId", "targetId", actionDefinitionId=str, targetId=str, params=dict)
    rules.run_action(call.repo, body["actionDefinitionId"], call.node(body["targetId"]), body.get("params", {}))
    return {"entry": {"id": call.repo.new_uuid()}}


@route("POST /service/api/node/workspace/SpacesStore/{id}/formprocessor", blunt=True)
def process_form(call: Call, node_id: str) -> Json:
    repo, node, form = call.repo, call.node(node_id), call.json()
    locks.require_writable(repo, node)
    for key, value in form.items():
        prop = repo.dictionary.properties.get(key.removeprefix("prop_").replace("_", ":", 1))
        if prop is None or prop.protected or prop.name.startswith("sys:"):
            continue
        if prop.name == "cm:name":
            tree.rename(repo, node, value)
            continue
        if prop.multiple and isinstance(value, str) and value:
            value = value.split(",")
        edits.set_properties(repo, node, {prop.name: convert(prop, value, repo.work.language)})
    if content := node.content:
        wanted = form.get("prop_mimetype", content.mimetype), form.get("prop_encoding", content.encoding)
        if wanted != (content.mimetype, content.encoding):
            edits.set_content(repo, node, content.data, *wanted, content.locale)
    return {"persistedObject": node.ref, "message": f"Successfully persisted form for item [node]{node.ref}"}


@route("POST /service/slingshot/doclib/action/{action}/node/workspace/SpacesStore/{id}", blunt=True)
def share_action(call: Call, action: str, node_id: str) -> Json:
    node = call.node(node_id)
    if action == "checkout":
        versions.ensure(call.repo, node)
        result = copies.check_out(call.repo, node)
    elif action in ("checkin", "cancel-checkout"):
        result = copies.end_check_out(call.repo, node, keep=action == "checkin")
    else:
        raise Refusal(404, f"Unknown action: {action}")
    outcome = {"id": result.name, "nodeRef": result.ref, "action": action, "success": True}
    return {"totalResults": 1, "overallSuccess": True, "successCount": 1, "failureCount": 0, "results": [outcome]}
