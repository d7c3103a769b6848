"""What a new repository holds."""

from . import acls, edits, people, tree
from .repository import Repository
from .state import ADMINISTRATORS, EVERYONE, TRASH, Entry, Node

TAG_ROOT = "tag:tag-root"


def populate(repo: Repository) -> None:
    def add(parent: Node, kind: str, name: str, step: str, via: str = "cm:contains", node_id: str = "") -> Node:
        node = tree.create(repo, parent, kind, name, via=via, node_id=node_id)
        node.step = step
        repo.state.places[name] = node.id
        return node

    root = tree.create(repo, None, "sys:store_root", None)
    trash = tree.create(repo, None, "sys:store_root", None, store=TRASH)
    repo.state.places["trash"] = trash.id
    acls.set_permissions(repo, root, [Entry(EVERYONE, "Read"), Entry("guest", "Read")], inherits=True)
    acls.set_permissions(repo, trash, [], inherits=False)

    home = add(root, "cm:folder", "Company Home", "app:company_home", "sys:children")
    acls.set_permissions(repo, home, [Entry(EVERYONE, "Consumer")], inherits=False)
    dictionary = add(home, "cm:folder", "Data Dictionary", "app:dictionary")
    acls.set_permissions(repo, dictionary, [Entry(EVERYONE, "Consumer")], inherits=False)
    add(dictionary, "cm:folder", "Models", "app:models")
    add(home, "cm:folder", "User Homes", "app:user_homes")
    shared = add(home, "cm:folder", "Shared", "app:shared")
    acls.set_permissions(repo, shared, [Entry(EVERYONE, "Contributor")], inherits=False)
    sites = add(home, "st:sites", "Sites", "st:sites")
    for folder in repo.subtree(home):
        edits.add_aspect(repo, folder, "app:uifacets")
        edits.set_properties(repo, folder, {"cm:title": {"en": folder.name}})
    for fixed in (home, dictionary, sites):
        edits.add_aspect(repo, fixed, "sys:undeletable")
        edits.add_aspect(repo, fixed, "sys:unmovable")

    categories = add(root, "cm:category_root", "categories", "cm:categoryRoot", "sys:children")
    add(categories, "cm:category", "General", "cm:generalclassifiable", "cm:categories")
    add(categories, "cm:category", "Tags", "cm:taggable", "cm:categories", TAG_ROOT)

    system = add(root, "sys:container", "system", "sys:system", "sys:children")
    add(system, "sys:container", "people", "sys:people", "sys:children")
    add(system, "sys:container", "authorities", "sys:authorities", "sys:children")
    details = {"cm:firstName": "Administrator", "cm:email": "admin@alfresco.com", "cm:homeFolder": home.ref}
    admin = people.add_person(repo, "admin", "admin", details)
    people.add_person(repo, "guest", None, {"cm:firstName": "Guest"}).enabled = False
    people.join(repo, people.add_group(repo, ADMINISTRATORS), admin)
