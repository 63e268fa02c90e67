"""Values and node references that are saved with the scene."""

import json
from typing import Any

from anatreg.errors import InputError
from anatreg.scene.nodes import HELPER, Node, Scene, nodes_of
from anatreg.scene.translation import tr as _

FORMAT_VERSION = 2
FOLDER = "Registration overlay"
TAG = "AnatomyRegistration.Store"
NODE_CLASS = "vtkMRMLScriptedModuleNode"


def tagged(scene: Scene, tag: str) -> list[Node]:
    """The nodes of the stores with that tag, oldest first."""
    return [node for node in nodes_of(scene, NODE_CLASS) if node.GetAttribute(TAG) == tag]


def add_tagged(scene: Scene, tag: str, name: str) -> Node:
    node = scene.CreateNodeByClass(NODE_CLASS)
    node.UnRegister(None)
    node.SetName(name)
    node.SetAttribute(TAG, tag)  # first, as selectors filter by it
    return scene.AddNode(node)


class Store:
    """A parameter node. Other nodes are kept as references, since a scene import changes their IDs.

    Unless one is given, it is the newest with the tag, and is made on the first write.
    """

    def __init__(self, scene: Scene, tag: str = "", *, own: Node | None = None) -> None:
        self.scene, self._tag, self._own = scene, tag, own

    def values(self) -> dict[str, Any]:
        node = self._existing()
        values = json.loads((node and node.GetParameter("Values")) or "{}")
        if values.pop("format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise InputError(_("This scene was saved by a newer version of AnatomyRegistration: update the extension."))
        return values

    def update(self, **values: Any) -> None:
        self._node().SetParameter("Values", json.dumps(self.values() | values | {"format_version": FORMAT_VERSION}))

    def node(self, role: str) -> Node | None:
        node = self._existing()
        return node and node.GetNodeReference(role)

    def refer(self, role: str, node: Node | None) -> None:
        self._node().SetNodeReferenceID(role, node.GetID() if node and node.GetScene() else None)

    def helper(self, role: str, class_name: str, name: str) -> Node:
        """The node in that role, made if it is missing. Using it again is what keeps nodes from piling up."""
        node = self.node(role)
        if node is None:
            node = self.scene.AddNewNodeByClass(class_name, self.scene.GenerateUniqueName(name))
            node.SetAttribute(HELPER, role)
            self.refer(role, node)
            self.file_away(node)
        return node

    def helpers(self) -> list[Node]:
        """Those that `helper` made for this store."""
        nodes = nodes_of(self.scene, "vtkMRMLStorableNode")
        return [node for node in nodes if (role := node.GetAttribute(HELPER)) and self.node(role) is node]

    def file_away(self, helper: Node) -> None:
        """Into one closed folder of the Data module."""
        tree = self.scene.GetSubjectHierarchyNode()
        root = tree.GetSceneItemID()
        folder = tree.GetItemChildWithName(root, FOLDER) or tree.CreateFolderItem(root, FOLDER)
        tree.SetItemParent(tree.GetItemByDataNode(helper) or tree.CreateItem(folder, helper), folder)
        tree.SetItemExpanded(folder, False)

    def _existing(self) -> Node | None:
        return self._own or next(reversed(tagged(self.scene, self._tag)), None)

    def _node(self) -> Node:
        return self._existing() or add_tagged(self.scene, self._tag, self._tag)
