"""All of one module's results in a scene, and which of them is the current one."""

from dataclasses import asdict

from anatreg.errors import InputError
from anatreg.scene.carrying import copies_by, is_live, put_live
from anatreg.scene.frames import follow_browser, remove_frames
from anatreg.scene.job import Job, Outcome
from anatreg.scene.nodes import Node, Scene, ancestors_of, nodes_of, remove, savable
from anatreg.scene.results import INVERSE, input_roles, inverse_node
from anatreg.scene.saved_result import TITLES, SavedResult
from anatreg.scene.store import Store, add_tagged, tagged
from anatreg.scene.translation import tr as _


class KeptResults:
    def __init__(self, scene: Scene, kind: str) -> None:
        self._scene, self._kind = scene, kind
        self.tag = f"AnatomyRegistration{TITLES[kind]}Result"
        self._index = Store(scene, f"{self.tag}s")

    @property
    def all(self) -> list[SavedResult]:
        """Oldest first. One whose transform has been deleted is none any more."""
        nodes = [node for node in tagged(self._scene, self.tag) if node.GetNodeReference("Transform")]
        results = [SavedResult(node, self._kind) for node in nodes]
        for result in results:
            result.upgrade()
        return results

    @property
    def current(self) -> SavedResult | None:
        results, chosen = self.all, self._index.node("Current")
        return next((one for one in results if one.node is chosen), results[-1] if results else None)

    @property
    def compared(self) -> SavedResult | None:
        chosen = self._index.node("Compared")
        return next((one for one in self.comparable() if one.node is chosen), None) if chosen else None

    def comparable(self) -> list[SavedResult]:
        """The other results of the current one's two nodes."""
        current = self.current
        return [one for one in self.all if current and one != current and _nodes(one) == _nodes(current)]

    def find(self, wanted: object) -> SavedResult:
        """By itself, its name, its transform node, or what `register` returned."""
        key = getattr(wanted, "transformNode", wanted)
        for result in reversed(self.all):
            if key in (result.name, result.node, result.transformNode):
                return result
        raise InputError(_("There is no such result in the scene: {wanted}").format(wanted=_name_of(wanted)))

    def add(self, job: Job, outcome: Outcome) -> SavedResult:
        """A correction takes the place of an earlier one that nothing rests on. Any other run is a new result."""
        earlier = next((one for one in self.all if one.node is job.corrects), None)
        had_several = (previous := self.current) and previous.overlay.has_several_structures
        if earlier and earlier.is_draft and "failed" not in (earlier.verdict, outcome.report["verdict"]):
            result = earlier
        else:
            result = self._new(job, outcome)
        result.fill(job, outcome)
        if result.overlay.has_several_structures and not had_several and result.overlay.look.colouring == "sides":
            result.overlay.change(colouring="structures")
        self.select(result)
        if earlier and earlier != result and earlier.is_draft and earlier.verdict == "failed":
            self.remove(earlier)  # a step on the way, such as the first of three pairs
        return result

    def select(self, result: SavedResult) -> None:
        self._index.refer("Current", result.node)
        follow_browser(result)
        self._gather_live_copies(result)

    def compare_with(self, other: SavedResult | None) -> None:
        if other and other not in self.comparable():
            raise InputError(_("A result can only be compared with another one of the same two inputs."))
        self._index.refer("Compared", other and other.node)
        if other:
            follow_browser(other)

    def remove(self, result: SavedResult) -> None:
        """With its transforms, overlay and carried copies. Live copies go to another result of the pair, if any."""
        if held := result.users_nodes():
            message = _("{name} cannot be removed while {node} is under its transform.")
            raise InputError(message.format(name=result.name, node=held[0].GetName()))
        heirs = [one for one in self.all if one != result and one.inputs == result.inputs and one.verdict != "failed"]
        if heirs and result.copies(live=True):
            self._gather_live_copies(heirs[-1])
        remove_frames(result)
        for node in [*self.copies_that_go_with(result), *result.store.helpers(), *result.carriers()]:
            remove(node)
        self._scene.RemoveNode(result.node)
        if current := self.current:
            self.select(current)

    def copies_that_go_with(self, result: SavedResult) -> list[Node]:
        """Not a hardened one that has been registered in its turn."""
        transforms = nodes_of(self._scene, "vtkMRMLTransformNode")
        inputs = [one.GetNodeReference(role) for one in transforms for role in input_roles(one)]
        return [copy for copy in result.copies() if is_live(copy) or copy not in inputs]

    def _new(self, job: Job, outcome: Outcome) -> SavedResult:
        number, previous = self._index.values().get("runs", 0) + 1, self.current
        self._index.update(runs=number)
        kinds = {"deformable": _("deformable"), "affine": _("affine"), "rigid": _("rigid")}
        how = _("corrected") if job.corrects else kinds[outcome.report["settings"]["stop_at"]]
        name = _("Result {number}, {how}").format(number=number, how=how)
        transform = self._new_transform(job, failed=outcome.report["verdict"] == "failed")
        result = SavedResult(add_tagged(self._scene, self.tag, name), self._kind)
        result.store.update(draft_name=name if job.corrects else None)
        if previous:
            result.store.update(look=asdict(previous.overlay.look))
        result.store.refer("Transform", transform)
        return result

    def _new_transform(self, job: Job, *, failed: bool) -> Node:
        """The pair's newest transform has the plain name, by which scripts find it."""
        name = savable(f"{job.names[0]} to {job.names[1]}") + " (failed)" * failed
        for earlier in self.all:
            if earlier.transformNode.GetName() == name:
                earlier.transformNode.SetName(savable(f"{name} ({earlier.name})"))
        is_taken = self._scene.GetFirstNodeByName(name)
        return self._scene.AddNewNodeByClass(
            "vtkMRMLTransformNode", self._scene.GenerateUniqueName(name) if is_taken else name
        )

    def _gather_live_copies(self, result: SavedResult) -> None:
        """Live copies follow their pair's current result, unless it failed, or only goes on from an earlier one."""
        siblings = [one for one in self.all if one.inputs == result.inputs]
        above = [parent for node in filter(None, _nodes(result)) for parent in ancestors_of(node)]
        if result.verdict == "failed" or any(carrier in above for one in siblings for carrier in one.carriers()):
            return
        for sibling in siblings:
            has_changed = sibling.store.values()["fingerprints"] != result.store.values()["fingerprints"]
            for carrier in sibling.carriers():
                for copy in filter(is_live, copies_by(carrier)):
                    target = result.transformNode
                    if carrier is not sibling.transformNode:
                        target = target.GetNodeReference(INVERSE) or inverse_node(target)
                    put_live(copy, target, afresh=has_changed)


def _nodes(result: SavedResult) -> list[Node | None]:
    return [node for node, _segments in result.inputs[:2]]


def _name_of(wanted: object) -> str:
    return (
        wanted.GetName() if hasattr(wanted, "GetName") else wanted if isinstance(wanted, str) else type(wanted).__name__
    )
