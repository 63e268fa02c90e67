"""Values and node references that are saved with the scene."""

import json
from typing import Any

from anatreg.errors import InputError
from anatreg.scene.nodes import HELPER, Node, Scene, nodes_of

FORMAT_VERSION = 1
FOLDER = "Registration overlay"
TAG = "AnatomyRegistration.Store"
NODE_CLASS = "vtkMRMLScriptedModuleNode"


class Store:
    """A node, made on the first write. Other nodes are kept as references, since a scene import changes their IDs."""

    def __init__(self, scene: Scene, tag: str) -> None:
        self.scene, self._tag = scene, tag

    def values(self) -> dict[str, Any]:
        node = self._existing()
        values = json.loads((node and node.GetParameter("Values")) or "{}")
        if values.pop("format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise InputError("This scene was saved by a newer version of AnatomyRegistration: update the extension.")
        return values

    def update(self, **values: Any) -> None:
        self._node().SetParameter("Values", json.dumps(self.values() | values | {"format_version": FORMAT_VERSION}))

    def node(self, role: str) -> Node | None:
        node = self._existing()
        return node and node.GetNodeReference(role)

    def refer(self, role: str, node: Node | None) -> None:
        self._node().SetNodeReferenceID(role, node.GetID() if node else None)

    def helper(self, role: str, class_name: str, name: str) -> Node:
        """The node in that role, made if it is missing. Using it again is what keeps nodes from piling up."""
        node = self.node(role)
        if node is None:
            node = self.scene.AddNewNodeByClass(class_name, name)
            node.SetAttribute(HELPER, role)
            self.refer(role, node)
            self._file_away(node)
        return node

    def _file_away(self, helper: Node) -> None:
        """Into one closed folder of the Data module."""
        tree = self.scene.GetSubjectHierarchyNode()
        root = tree.GetSceneItemID()
        folder = tree.GetItemChildWithName(root, FOLDER) or tree.CreateFolderItem(root, FOLDER)
        tree.SetItemParent(tree.GetItemByDataNode(helper) or tree.CreateItem(folder, helper), folder)
        tree.SetItemExpanded(folder, False)

    def _existing(self) -> Node | None:
        """The newest, where a scene was added to another."""
        return next((one for one in nodes_of(self.scene, NODE_CLASS)[::-1] if one.GetAttribute(TAG) == self._tag), None)

    def _node(self) -> Node:
        node = self._existing()
        if node is None:
            node = self.scene.AddNewNodeByClass(NODE_CLASS, self._tag)
            node.SetAttribute(TAG, self._tag)
        return node
