"""What people do to a repository, as plain HTTP requests. It works on a real Alfresco as on a simulated one.

Each node carries a mark in `cm:summary`, and each value saved is new, so that a checker can trace both.
An action that the server refuses, as it would refuse a person, changes nothing and is no failure.
"""

from itertools import combinations
from random import Random
from zlib import crc32

from tests.simulation.desk import EDITORS, GROUP, MARK, READERS, Item, Refused

SHARE = "/alfresco/service/slingshot/doclib/action/{}/node/workspace/SpacesStore/{}"
FORM = "/alfresco/service/api/node/workspace/SpacesStore/{}/formprocessor"
# Few names, so that they clash.
FILE_NAMES = ("a.txt", "A.txt", "b.txt", "c.html", "d", "e.txt")
FOLDER_NAMES = ("p", "P", "q", "r", "d")
TEXTS = ("cm:title", "cm:description", "cm:author")
BARE_ASPECT = "cm:partable"


ACTIONS = {}


def action(weight):
    def register(method):
        ACTIONS[method.__name__] = weight
        return method

    return register


class User:
    """Works under `root`, which is synced, and sometimes moves things to or from `outside`, which is not."""

    def __init__(self, desk, root, outside):
        self.desk, self.call = desk, desk.call
        self.root, self.outside = Item(root, "/", True, "root", ""), outside
        self.deleted, self.locked, self.drafts = [], [], []

    def act(self, name, seed, focus=0):
        """Do one of ACTIONS, and say what happened. Actions with the same `focus` go for the same node."""
        self.dice, self.focus, self.token = Random(seed), focus or seed, f"v{seed}"
        try:
            return getattr(self, name)()
        except Refused as refusal:
            return f"refused: {refusal}"

    def go_home(self):
        """Give up every lock and check in every draft."""
        for things, end in ((self.drafts, self._check_in), (self.locked, self._unlock)):
            while things:
                try:
                    end(things.pop())
                except Refused:
                    continue

    def _choose(self, items, salt=None):
        # By hash and not by position, so that a script with a step removed still picks the same nodes.
        if not items:
            raise Refused("nothing to do it to")
        return max(items, key=lambda item: Random(crc32(f"{salt or self.focus} {item.mark}".encode())).random())

    def _node(self, folder=None):
        return self._choose([item for item in self.desk.below(self.root.id) if folder in (None, item.folder)])

    def _place(self, salt=None):
        return self._choose([self.root, *(item for item in self.desk.below(self.root.id) if item.folder)], salt)

    def _new_place(self, item):
        barred = {item.id, item.parent, *(below.id for below in (self.desk.below(item.id) if item.folder else ()))}
        folders = [self.root, *(each for each in self.desk.below(self.root.id) if each.folder)]
        return self._choose([folder for folder in folders if folder.id not in barred], self.token)

    def _name(self, folder):
        name = self.dice.choice(FOLDER_NAMES if folder else FILE_NAMES)
        return name if self.dice.random() < 0.7 else f"{self.token}{name}"

    def _bytes(self):
        # Mostly of one size, so that size alone gives no edit away.
        return f"{self.token:<12}\n".encode() + b"." * self.dice.choice((0, 0, 0, 5, 200))

    def _put(self, item, **body):
        self.call("PUT", f"/nodes/{item.id}", body)
        return f"{item.mark}: {body}"

    def _upload(self, parent, name, content, versioned):
        fields = {"name": name, "versioningEnabled": str(versioned).lower(), MARK: f"n{self.token[1:]}"}
        head = '--edge\r\nContent-Disposition: form-data; name="{}"{}\r\n\r\n'
        text = "".join(f"{head.format(key, '')}{value}\r\n" for key, value in fields.items())
        body = (text + head.format("filedata", '; filename="f"')).encode() + content + b"\r\n--edge--\r\n"
        self.call("POST", f"/nodes/{parent.id}/children", body, "multipart/form-data; boundary=edge")
        return f"{fields[MARK]} as {name} in {parent.mark}{', versioned' if versioned else ''}"

    # Creating

    @action(5)
    def create_file(self):
        return self._upload(self._place(), self._name(False), self._bytes(), self.dice.random() < 0.5)

    @action(1)
    def create_common_file(self):
        """The same name and bytes, whoever does it."""
        return self._upload(self.root, "common.txt", b"common", self.dice.random() < 0.3)

    @action(4)
    def create_folder(self):
        parent, mark = self._place(), f"n{self.token[1:]}"
        body = {"name": self._name(True), "nodeType": "cm:folder", "properties": {MARK: mark}}
        self.call("POST", f"/nodes/{parent.id}/children", body)
        return f"{mark} as {body['name']} in {parent.mark}"

    @action(1)
    def copy(self):
        item, parent = self._node(), self._place(self.token)
        body = {"targetParentId": parent.id, "name": self._name(item.folder)}
        made = item._replace(id=self.call("POST", f"/nodes/{item.id}/copy", body)["id"])
        for number, each in enumerate([made, *(self.desk.below(made.id) if made.folder else ())]):
            self._put(each, properties={MARK: f"n{self.token[1:]}.{number}"})
        return f"{item.mark} to n{self.token[1:]}.0 as {body['name']} in {parent.mark}"

    # Metadata

    @action(5)
    def set_text(self):
        return self._put(self._node(), properties={self.dice.choice(TEXTS): self.token})

    @action(1)
    def clear_text(self):
        return self._put(self._node(), properties={self.dice.choice(TEXTS): None})

    @action(1)
    def set_list(self):
        return self._put(self._node(), properties={"cm:addressees": [self.token, "red, dark"]})

    @action(1)
    def toggle_aspect(self):
        item = self._node()
        aspects = set(self.call("GET", f"/nodes/{item.id}")["aspectNames"])
        aspects ^= {self.dice.choice((BARE_ASPECT, BARE_ASPECT, "cm:titled", "cm:author"))}
        return self._put(item, aspectNames=sorted(aspects - {"cm:lockable"}))

    @action(0.5)
    def specialise(self):
        item = self._node()
        return self._put(item, nodeType="dl:dataList" if item.folder else "dl:dataListItem")

    @action(0.5)
    def set_mime(self):
        item, mime = self._node(folder=False), self.dice.choice(("text/csv", "text/xml"))
        self.call("POST", FORM.format(item.id), {"prop_mimetype": mime})
        return f"{item.mark}: {mime}"

    # What hangs on a node

    @action(1)
    def toggle_tag(self):
        item, name = self._node(), self.dice.choice(("red", "blue"))
        for tag in self.call("GET", f"/nodes/{item.id}/tags"):
            if tag["tag"] == name:
                self.call("DELETE", f"/nodes/{item.id}/tags/{tag['id']}")
                return f"{item.mark}: without {name}"
        self.call("POST", f"/nodes/{item.id}/tags", {"tag": name})
        return f"{item.mark}: {name}"

    @action(1.5)
    def comment(self):
        item = self._node()
        self.call("POST", f"/nodes/{item.id}/comments", {"content": f"c{self.token[1:]}={self.token}"})
        return f"{item.mark}: c{self.token[1:]}"

    @action(1)
    def change_comment(self):
        item = self._node()
        if not (comments := self.call("GET", f"/nodes/{item.id}/comments")):
            raise Refused("no comment")
        path, text = f"/nodes/{item.id}/comments/{comments[-1]['id']}", comments[-1]["content"].rpartition("=")[0]
        if self.dice.random() < 0.4:
            self.call("DELETE", path)
        else:
            self.call("PUT", path, {"content": f"{text}={self.token}"})
        return f"{item.mark}: {text[-4:]}"

    @action(1.5)
    def toggle_reference(self):
        item = self._node()
        for target in self.call("GET", f"/nodes/{item.id}/targets?where=(assocType='cm:references')"):
            if self.dice.random() < 0.5:
                self.call("DELETE", f"/nodes/{item.id}/targets/{target['id']}?assocType=cm:references")
                return f"{item.mark}: without {target['name']}"
        target = self._choose([each for each in self.desk.below(self.root.id) if not each.folder], self.token)
        self.call("POST", f"/nodes/{item.id}/targets", {"targetId": target.id, "assocType": "cm:references"})
        return f"{item.mark} to {target.mark}"

    # Content and versions

    @action(6)
    def write(self):
        item, content = self._node(folder=False), self._bytes() if self.dice.random() < 0.95 else b""
        query = self.dice.choice(("", "", "", "?majorVersion=true", f"?comment={self.token}"))
        self.call("PUT", f"/nodes/{item.id}/content{query}", content)
        return f"{item.mark}{query}: {self.token if content else 'empty'}"

    @action(1)
    def toggle_versioning(self):
        item = self._node(folder=False)
        aspects = set(self.call("GET", f"/nodes/{item.id}")["aspectNames"]) ^ {"cm:versionable"}
        return self._put(item, aspectNames=sorted(aspects - {"cm:lockable"}))

    @action(2)
    def revert(self):
        files = [item for item in self.desk.below(self.root.id) if not item.folder]
        earlier = {item: self.call("GET", f"/nodes/{item.id}/versions")[1:] for item in files}
        item = self._choose([item for item in files if earlier[item]])
        label = self.dice.choice(earlier[item])["id"]
        self.call("POST", f"/nodes/{item.id}/versions/{label}/revert", {"majorVersion": False})
        self._put(item, properties={MARK: item.mark})
        return f"{item.mark} to {label}"

    # Places

    @action(3)
    def rename(self):
        item = self._node()
        return self._put(item, name=self._name(item.folder))

    @action(1)
    def swap_names(self):
        first = self._node()
        siblings = [item for item in self.desk.below(self.root.id) if item.parent == first.parent and item != first]
        second = self._choose(siblings)
        for item, name in ((first, self.token), (second, first.name), (first, second.name)):
            self._put(item, name=name)
        return f"{first.mark} and {second.mark}"

    def _move(self, item, parent=None):
        parent = parent or self._new_place(item)
        self.call("POST", f"/nodes/{item.id}/move", {"targetParentId": parent.id})
        return f"{item.mark} into {parent.mark}"

    @action(3)
    def move(self):
        return self._move(self._node())

    @action(2)
    def move_folder(self):
        return self._move(self._node(folder=True))

    @action(2.5)
    def nest(self):
        """Both editors go for the same two folders, and each puts the other one inside."""
        folders = sorted((item for item in self.desk.below(self.root.id) if item.folder), key=lambda item: item.mark)
        pairs = [(one, other) for one, other in combinations(folders, 2) if one.parent == other.parent]
        if not pairs:
            raise Refused("no two folders side by side")
        return self._move(*(pairs[0] if self.desk.user == EDITORS[0] else reversed(pairs[0])))

    @action(1)
    def move_out(self):
        return self._move(self._node(), self.root._replace(id=self.outside, mark="outside"))

    @action(1)
    def move_in(self):
        return self._move(self._choose(self.desk.below(self.outside)))

    @action(3)
    def delete(self):
        return self._delete(self._node(), permanent=self.dice.random() < 0.15)

    def _delete(self, item, permanent=False):
        inside = [item, *(self.desk.below(item.id) if item.folder else ())]
        if {each.mark for each in inside} & {held.mark for held in self.drafts + self.locked}:
            raise Refused("locked")  # the lock would follow it into the trashcan, where nobody can lift it
        self.call("DELETE", f"/nodes/{item.id}?permanent={str(permanent).lower()}")
        self.deleted += [] if permanent else [item]
        return f"{item.mark}{' for good' if permanent else ''}"

    @action(1.5)
    def restore(self):
        item = self._choose(self.deleted)
        self.call("POST", f"/deleted-nodes/{item.id}/restore")
        self.deleted.remove(item)
        return item.mark

    # Access

    @action(4)
    def set_permission(self):
        grant = self.dice.choice(("Consumer ALLOWED", "Consumer ALLOWED", "Editor ALLOWED", "Consumer DENIED", ""))
        return self._grant(self._node(), self.dice.choice((*READERS, GROUP, "GROUP_EVERYONE")), grant)

    @action(1)
    def tidy_and_share(self):
        """Put something in a folder out of a reader's reach, and only then let that reader in."""
        folder = self._node(folder=True)
        item, reader = self._choose(self.desk.below(folder.id)), READERS[1]
        ways = (
            lambda: self._grant(item, reader, "Consumer DENIED"),
            lambda: self._move(item),
            lambda: self._delete(item),
        )
        return f"{self.dice.choice(ways)()}, then {self._grant(folder, reader, 'Consumer ALLOWED')}"

    @action(1)
    def seal_and_save(self):
        """Shut a reader out of a document, and only then write a secret into it."""
        item = self._node(folder=False)
        above = [each for each in self.desk.below(self.root.id) if each.id == item.parent]
        sealed = self._grant(self.dice.choice([item, *above]), READERS[0], "Consumer DENIED")
        self._put(item, properties={"cm:owner": self.desk.user})
        return f"{sealed}, then {self.dice.choice((self.write, self.write, self.create_file))()}"

    def _grant(self, item, who, grant):
        access = self.call("GET", f"/nodes/{item.id}?include=permissions")["permissions"]
        entries = [entry for entry in access.get("locallySet", ()) if entry["authorityId"] != who]
        if grant:
            entries.append(dict(zip(("authorityId", "name", "accessStatus"), (who, *grant.split()), strict=True)))
        self._put(item, permissions={"locallySet": entries})
        return f"{item.mark}: {who} {grant or 'removed'}"

    @action(2)
    def toggle_inheritance(self):
        item = self._node()
        access = self.call("GET", f"/nodes/{item.id}?include=permissions")["permissions"]
        return self._put(item, permissions={"isInheritanceEnabled": not access["isInheritanceEnabled"]})

    @action(0.7)
    def set_owner(self):
        return self._put(self._node(), properties={"cm:owner": self.dice.choice((*READERS, self.desk.user))})

    # Locks

    @action(1.5)
    def lock(self):
        item, seconds = self._node(folder=False), self.dice.choice((0, 0, 20))
        self.call("POST", f"/nodes/{item.id}/lock", {"timeToExpire": seconds})
        self.locked.append(item)
        return f"{item.mark}{f' for {seconds} s' if seconds else ''}"

    @action(1)
    def unlock(self):
        self.locked.remove(item := self._choose(self.locked))
        return self._unlock(item)

    def _unlock(self, item):
        holder = self.call("GET", f"/nodes/{item.id}").get("properties", {}).get("cm:lockOwner", {})
        if holder.get("id") != self.desk.user:
            raise Refused("no longer ours")
        self.call("POST", f"/nodes/{item.id}/unlock")
        return item.mark

    @action(1)
    def check_out(self):
        item = self._node(folder=False)
        draft = self.call("POST", SHARE.format("checkout", item.id), {})["results"][0]["nodeRef"]
        self.drafts.append(item._replace(id=draft.rpartition("/")[2]))
        self.call("PUT", f"/nodes/{self.drafts[-1].id}/content", self._bytes())
        return f"{item.mark}, draft {self.token}"

    @action(1)
    def check_in(self):
        self.drafts.remove(draft := self._choose(self.drafts))
        return self._check_in(draft, self.dice.choice(("checkin", "checkin", "cancel-checkout")))

    def _check_in(self, draft, how="checkin"):
        self.call("POST", SHARE.format(how, draft.id), {})
        return f"{draft.mark}: {how}"
