"""The inputs and settings as the panel shows them, kept in the scene."""

import math
from collections.abc import Callable
from typing import Any

import slicer
from slicer.i18n import tr as _

from anatreg.files.segments import loose_name
from anatreg.gui.messages import show_banner
from anatreg.gui.pair_table import PairTable
from anatreg.gui.side_picker import SidePicker
from anatreg.options import CHOICES, Options
from anatreg.scene.examples import Example
from anatreg.scene.nodes import Node
from anatreg.scene.saved_result import LANDMARKS, TITLES, Input, SavedResult
from anatreg.scene.scans import own_scans
from anatreg.scene.sequences import Playback
from anatreg.scene.store import Store

STEPS_PER_DECADE = 10  # of the stiffness slider


def choice_labels(option: str) -> dict[str, str]:
    if option == "pose":
        return {
            "auto": _("Decide automatically"),
            "keep": _("Already roughly aligned"),
            "search": _("Unrelated"),
        }
    return {
        "deformable": _("Deformable"),
        "affine": _("Affine (no bending)"),
        "rigid": _("Rigid (turn and shift)"),
        "hdmmad": _("Adaptive (HdMMad)"),
        "hdmm": _("Not adaptive (HdMM)"),
        "cpd": _("Positions only (CPD)"),
        "accurate": _("Accurate"),
        "instant": _("Instant (network only)"),
        "mixture": _("Refinement only"),
        "auto": _("Fastest available"),
        "cpu": _("CPU"),
        "cuda": _("NVIDIA graphics card"),
        "mps": _("Apple graphics"),
        "check": _("Measure the error"),
        "guide": _("Guide the fit"),
    }


class Form:
    def __init__(self, ui: Any, kind: str, on_change: Callable[[], None]) -> None:
        self._ui, self._on_change, self._loading = ui, on_change, True
        self._store = Store(slicer.mrmlScene, f"AnatomyRegistration{TITLES[kind]}Settings")
        self.moving = SidePicker(ui.movingSelector, ui.movingSegments, self._changed)
        self.fixed = SidePicker(ui.fixedSelector, ui.fixedSegments, self._changed)
        self.pairs = PairTable(ui.pairTable, ui.addStructuresButton, self._changed)
        self._landmarks = {"moving_landmarks": ui.movingLandmarks, "fixed_landmarks": ui.fixedLandmarks}
        self._scans = {"moving_scan": ui.movingScan, "fixed_scan": ui.fixedScan}
        self._scans_are_of: list[Node | None] = [None, None]
        self._selectors = self._landmarks | self._scans | {"initial_transform": ui.initialTransformSelector}
        self._combos = {
            "pose": ui.poseCombo,
            "stop_at": ui.stopAtCombo,
            "method": ui.methodCombo,
            "mode": ui.modeCombo,
            "device": ui.deviceCombo,
            "landmark_use": ui.landmarkUseCombo,
        }
        for name, combo in self._combos.items():
            combo.addItems([choice_labels(name).get(choice, choice) for choice in CHOICES[name]])
            combo.connect("currentIndexChanged(int)", self._changed)
        for selector in self._selectors.values():
            selector.connect("currentNodeChanged(vtkMRMLNode*)", self._changed)
        for signal in (
            ui.pairCheck.toggled,
            ui.sequenceCheck.toggled,
            ui.cyclicCheck.toggled,
            ui.mirrorCheck.toggled,
            ui.stiffnessSlider.valueChanged,
            ui.weightsPath.currentPathChanged,
        ):
            signal.connect(self._changed)
        ui.swapButton.clicked.connect(self._swap)
        for widget in (ui.modeLabel, ui.modeCombo, ui.weightsLabel, ui.weightsPath):
            widget.visible = kind == "shape"

    @property
    def is_paused(self) -> bool:
        return self._loading

    @property
    def is_sequence(self) -> bool:
        """Whether the moving side is to be followed through its frames, with no fixed side."""
        return self._ui.sequenceCheck.checked and bool(Playback.of(self.moving.node))

    @property
    def can_pair(self) -> bool:
        """Whether the ticked segments are several, with a name in common."""
        moving, fixed = ({loose_name(one.name) for one in side.ticked} for side in (self.moving, self.fixed))
        return bool(moving & fixed) and max(len(moving), len(fixed)) > 1 and not self.is_sequence

    @property
    def scans(self) -> tuple[Node | None, Node | None]:
        return None if self.is_sequence else self._ui.movingScan.currentNode(), self._ui.fixedScan.currentNode()

    def is_set_to(self, result: SavedResult) -> bool:
        """Whether the chosen structures are that result's."""
        chosen, inputs = self._inputs(), result.inputs
        return len(chosen) == len(inputs) and all(
            ours is node and (not node or set(identifiers) == set(segments))
            for (ours, identifiers), (node, segments) in zip(chosen, inputs, strict=True)
        )

    def set_to(self, result: SavedResult) -> None:
        """Chooses that result's structures and scans."""
        is_same_pair, self._loading = self.is_set_to(result), True
        for side, (node, segments) in zip((self.moving, self.fixed), result.inputs[:2], strict=True):
            side.select(node, segments)
        self.pairs.set_to(result.inputs[2:], result.further_treatments, result.treatments)
        self._ui.sequenceCheck.checked = result.is_sequence
        if self.can_pair:
            self._ui.pairCheck.checked = result.is_paired_by_name
        if not is_same_pair:  # what was said of another pair does not hold for this one
            self.reset_start()
            for selector, role in zip(self._landmarks.values(), LANDMARKS, strict=True):
                selector.setCurrentNode(result.store.node(role))
        for selector, scan in zip(self._scans.values(), result.scans, strict=True):
            selector.setCurrentNode(scan)
        self._scans_are_of, self._loading = [self.moving.node, self.fixed.node], False
        self._changed()

    def set_to_example(self, example: Example) -> None:
        self.moving.select(example.moving)
        self.fixed.select(example.fixed)
        inputs = [(node, list(node.GetSegmentation().GetSegmentIDs())) for node in example.structures[2:]]
        self.pairs.set_to(inputs, [None] * len(example.further_pairs), example.treat)
        self._ui.pairCheck.checked = True
        self._ui.movingLandmarks.setCurrentNode(example.moving_landmarks)
        self._ui.fixedLandmarks.setCurrentNode(example.fixed_landmarks)
        self.reset_start()
        self._changed()

    def show_pairs(self) -> None:
        """Also when the scene changes, since the table offers all of its structures."""
        self.pairs.show(self._ticked_pairs())
        self._show_kind_of_job()

    def arguments(self) -> dict[str, Any]:
        """For the logic's `register`, after the two nodes."""
        return {
            **self._options(),
            **{name: selector.currentNode() for name, selector in self._selectors.items()},
            "moving_segment": self.moving.ticked,
            "fixed_segment": self.fixed.ticked,
            "pair_by_name": self.can_pair and self._ui.pairCheck.checked,
            "further_pairs": self.pairs.further_pairs(),
            "treat": self.pairs.treatments,
        }

    def sequence_arguments(self) -> dict[str, Any]:
        """For the logic's `registerSequence`, after the node."""
        options = {name: one for name, one in self._options().items() if name not in ("pose", "mirror", "landmark_use")}
        return options | {"cyclic": self._ui.cyclicCheck.checked, "segment": self.moving.ticked, "scan": self.scans[1]}

    def obstacle(self) -> str:
        """What the user must do before registering; empty if nothing."""
        for side, no_node, no_segment in (
            (self.moving, _("Choose the moving structure."), _("Tick at least one moving segment.")),
            (self.fixed, _("Choose the fixed structure."), _("Tick at least one fixed segment.")),
        ):
            if not side.node:
                return no_node
            if side.has_segments and not side.ticked:
                return no_segment
            if self.is_sequence:
                return ""
        if self.moving.node is self.fixed.node and self.moving.ticked == self.fixed.ticked:
            return _("Moving and fixed are the same: choose two different structures.")
        if not all(node for node, _segments in self.pairs.inputs):
            return _("Choose both sides of each pair in the table, or remove that pair.")
        if sum(bool(selector.currentNode()) for selector in self._landmarks.values()) == 1:
            return _("Choose landmarks for both sides, or for neither.")
        return ""

    def reset_start(self) -> None:
        """Drops what was said about how an earlier pair lies."""
        self._ui.poseCombo.currentIndex = 0
        self._ui.mirrorCheck.checked = False
        self._ui.initialTransformSelector.setCurrentNode(None)

    def pause(self) -> None:
        """Until `load`. As a scene closes or opens the selectors change by themselves, which must not be saved."""
        self._loading = True

    def load(self) -> None:
        values, self._loading = vars(Options()) | self._store.values(), True
        self.moving.select(self._store.node("moving"), values.get("moving_segments"))
        self.fixed.select(self._store.node("fixed"), values.get("fixed_segments"))
        further = [(self._store.node(f"further{k}"), own) for k, own in enumerate(values.get("further_segments", []))]
        self.pairs.set_to(further, values.get("further_treatments", []), values.get("treatments", {}))
        for name, selector in self._selectors.items():
            selector.setCurrentNode(self._store.node(name))
        for name, combo in self._combos.items():
            combo.currentIndex = CHOICES[name].index(values[name])
        self._ui.pairCheck.checked = values.get("pair_by_name", True)
        self._ui.mirrorCheck.checked = values["mirror"]
        self._ui.sequenceCheck.checked = values.get("is_sequence", False)
        self._ui.cyclicCheck.checked = values.get("cyclic", False)
        self._ui.stiffnessSlider.value = round(STEPS_PER_DECADE * math.log10(values["stiffness"]))
        self._ui.weightsPath.currentPath = values["weights"] or ""
        self._scans_are_of, self._loading = [self.moving.node, self.fixed.node], False
        self.show_pairs()
        self._show_state()

    def _inputs(self) -> list[Input]:
        if self.is_sequence:
            return [(self.moving.node, self.moving.identifiers)] * 2
        return [*((side.node, side.identifiers) for side in (self.moving, self.fixed)), *self.pairs.inputs]

    def _ticked_pairs(self) -> dict[str, str]:
        """The names of the structures that the two selectors give, each with its partner's."""
        if self.can_pair and self._ui.pairCheck.checked:
            partners = {loose_name(one.name): one.name for one in self.fixed.ticked}
            return {one.name: partners[key] for one in self.moving.ticked if (key := loose_name(one.name)) in partners}
        return {self.moving.structure_name: self.fixed.structure_name} if self.moving.node and self.fixed.node else {}

    def _options(self) -> dict[str, Any]:
        return {name: CHOICES[name][combo.currentIndex] for name, combo in self._combos.items()} | {
            "stiffness": 10 ** (self._ui.stiffnessSlider.value / STEPS_PER_DECADE),
            "mirror": self._ui.mirrorCheck.checked,
            "weights": self._ui.weightsPath.currentPath or None,
        }

    def _changed(self, *ignored: object) -> None:
        if self._loading:
            return
        if self.moving.node is not self._scans_are_of[0]:
            self._ui.sequenceCheck.blockSignals(True)
            self._ui.sequenceCheck.checked = self.fixed.node in (None, self.moving.node)
            self._ui.sequenceCheck.blockSignals(False)
        self._follow_sides_with_scans()
        self.show_pairs()
        self._store.update(
            **self._options(),
            moving_segments=self.moving.identifiers,
            fixed_segments=self.fixed.identifiers,
            pair_by_name=self._ui.pairCheck.checked,
            is_sequence=self.is_sequence,
            cyclic=self._ui.cyclicCheck.checked,
            further_segments=[segments for _node, segments in self.pairs.inputs],
            further_treatments=self.pairs.further_treatments,
            treatments=self.pairs.treatments,
        )
        nodes = {name: selector.currentNode() for name, selector in self._selectors.items()}
        nodes |= {f"further{k}": node for k, (node, _segments) in enumerate(self.pairs.inputs)}
        for role, node in (nodes | {"moving": self.moving.node, "fixed": self.fixed.node}).items():
            self._store.refer(role, node)
        self._show_state()

    def _follow_sides_with_scans(self) -> None:
        """A side that changes takes the scan it was segmented on, or none: the last may be another patient's."""
        nodes, old = [self.moving.node, self.fixed.node], self._scans_are_of
        self._scans_are_of = nodes
        for selector, node, before, scan in zip(self._scans.values(), nodes, old, own_scans(*nodes), strict=True):
            if node is not before:
                selector.setCurrentNode(scan)

    def _show_kind_of_job(self) -> None:
        """A sequence has no fixed side, no landmarks and no start."""
        ui, is_sequence = self._ui, self.is_sequence
        ui.sequenceCheck.visible, ui.cyclicCheck.visible = bool(Playback.of(self.moving.node)), is_sequence
        for widget in (
            *(ui.movingScanLabel, ui.movingScan, ui.fixedLabel, ui.fixedSelector),
            *(ui.addStructuresButton, ui.swapButton, ui.landmarksSection),
        ):
            widget.setHidden(is_sequence)
        ui.fixedSegments.setHidden(is_sequence or ui.fixedSegments.count < 2)
        for widget in (ui.pairTable, ui.poseCombo, ui.initialTransformSelector, ui.mirrorCheck):
            widget.enabled = not is_sequence

    def _show_state(self) -> None:
        options = self._options()
        self._ui.pairCheck.visible = self.can_pair
        self._ui.stiffnessSlider.enabled = options["stop_at"] == "deformable"
        factor = _("{factor:.2g} times automatic").format(factor=options["stiffness"])
        self._ui.stiffnessValue.text = _("Automatic") if options["stiffness"] == 1 else factor
        self._on_change()

    def _swap(self) -> None:
        sides = [(side.node, side.identifiers) for side in (self.moving, self.fixed)]
        self._loading = True
        self.moving.select(*sides[1])
        self.fixed.select(*sides[0])
        self.pairs.swap()
        for selectors in (self._landmarks.values(), self._scans.values()):
            nodes = [selector.currentNode() for selector in selectors]
            for selector, node in zip(selectors, reversed(nodes), strict=True):
                selector.setCurrentNode(node)
        self._scans_are_of, self._loading = [self.moving.node, self.fixed.node], False
        self._changed()
        if start := self._ui.initialTransformSelector.currentNode():
            self._ui.initialTransformSelector.setCurrentNode(None)
            message = _("{name} is no longer the starting transform, because it runs the other way.")
            show_banner(self._ui.messageLabel, message.format(name=start.GetName()))
