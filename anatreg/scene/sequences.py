"""From a Slicer sequence to the job that follows its motion."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from anatreg.errors import InputError
from anatreg.files.segments import SegmentChoice
from anatreg.files.treatments import Treatments, checked_treatments
from anatreg.geometry.structure import Structure
from anatreg.options import Options
from anatreg.progress import Progress, part_of, silent
from anatreg.scene.fingerprints import Fingerprint, fingerprint_of
from anatreg.scene.further_pairs import structure_name
from anatreg.scene.job import Fit, Job, Outcome, without_end
from anatreg.scene.nodes import Node, nodes_of
from anatreg.scene.pairing import Pairing
from anatreg.scene.scans import check_scan
from anatreg.scene.selection import Selection
from anatreg.scene.steps import Steps
from anatreg.scene.structures import structure_of
from anatreg.scene.translation import tr as _

if TYPE_CHECKING:
    from anatreg.motion.series import Series


@dataclass(frozen=True)
class Playback:
    """A sequence, the browser that plays it, and the node that shows its current frame."""

    browser: Node
    sequence: Node
    proxy: Node

    @classmethod
    def of(cls, node: Node) -> "Playback | None":
        """For a sequence or its proxy node."""
        scene = node.GetScene() if hasattr(node, "GetScene") else None
        for browser in nodes_of(scene, "vtkMRMLSequenceBrowserNode") if scene else ():
            sequence = browser.GetSequenceNode(node) or node
            if sequence.IsA("vtkMRMLSequenceNode") and browser.IsSynchronizedSequenceNode(sequence, True):
                return cls(browser, sequence, browser.GetProxyNode(sequence))
        return None


@dataclass(frozen=True)
class SequenceJob:
    """`run` must not touch any of its nodes."""

    playback: Playback
    job: Job  # for one frame, less its sides
    frames: list[dict[str, Structure]]
    fingerprints: list[Fingerprint]
    cyclic: bool

    def run(self, progress: Progress = silent) -> tuple["Series", list[Outcome]]:
        progress("Starting", 0.0)
        from anatreg.motion.tracking import register_sequence  # it brings in torch

        options: dict[str, Any] = self.job.arguments | {"cyclic": self.cyclic, "treat": self.job.pairing.treatments}
        series = register_sequence(self.frames, space="RAS", progress=without_end(part_of(progress, 0, 0.3)), **options)
        outcomes: list[Outcome] = []
        for number in range(len(series)):
            own = part_of(progress, *(0.3 + 0.7 * done / len(series) for done in (number, number + 1)))
            names = _("{name}, frame 0").format(name=self.job.names[0]), _("frame {number}").format(number=number)
            fit = Fit.of(series.between(0, number, part_of(own, 0, 0.2)), outcomes[0].drawings if outcomes else ())
            outcomes.append(replace(self.job, names=names).outcome_of(fit, part_of(own, 0.2, 1)))
        if doubted := [str(number) for number, one in enumerate(outcomes) if one.report["verdict"] != "good"]:
            for one in outcomes:
                one.report["notes"].append(_("Frames to check: {numbers}.").format(numbers=", ".join(doubted)))
        return series, outcomes


def reading_frames(
    node: Node,
    *,
    cyclic: bool = False,
    segment: SegmentChoice = None,
    treat: Treatments | None = None,
    scan: Node | None = None,
    **options: Any,
) -> Steps[SequenceJob]:
    """The browser goes through the frames and back, so that each is read where the user sees it."""
    Options(**options)
    if not ((playback := Playback.of(node)) and playback.proxy):
        raise InputError(_("The input is not a sequence that a sequence browser plays."))
    browser, proxy = playback.browser, playback.proxy
    chosen = Selection.of(proxy, "moving", segment, all_by_default=True)
    nothing: dict[str, Structure] = {}
    pairing = Pairing("register", (nothing, nothing), True, dict(checked_treatments(treat or {})))
    names = playback.sequence.GetName(), _("each frame")
    job = Job(pairing, (chosen, chosen), names, options, {"FixedScan": check_scan(scan)}, [], [])
    frames, fingerprints, shown = [], [], browser.GetSelectedItemNumber()
    browser.SetPlaybackActive(False)
    try:
        for number in range(count := browser.GetNumberOfItems()):
            yield "Reading", number / count
            browser.SetSelectedItemNumber(number)
            try:
                frames.append(_structures(chosen, names[0]))
            except InputError as error:
                raise InputError(_("In frame {number}: {error}").format(number=number, error=error)) from None
            fingerprints.append(
                fingerprint_of(proxy, Selection.by_names(proxy, [one.name for one in chosen.segments]).identifiers)
            )
    finally:
        browser.SetSelectedItemNumber(shown)
    return SequenceJob(playback, job, frames, fingerprints, cyclic)


def _structures(chosen: Selection, name: str) -> dict[str, Structure]:
    """Of the frame on show."""
    node = chosen.node
    if not chosen.segments:
        return {name: structure_of(chosen)}
    structures = {}
    for wanted in chosen.segments:
        if not (namesakes := Selection.by_names(node, [wanted.name])).segments:
            raise InputError(_("{name} has no segment {segment!r}.").format(name=name, segment=wanted.name))
        own = structure_name(Selection(node, (wanted,)), len(chosen.segments)).replace(node.GetName(), name)
        structures[own] = structure_of(namesakes)
    return structures
