"""What a reader of the results table must be told about an arm."""

from orchestrator.plan.arm import ArmPlan


def caveats(plan: ArmPlan) -> list[str]:
    """Once the data stage is done. Arms that give the same sentence share one line under the table."""
    arm, spec = plan.arm, plan.arm.spec
    notes = list(plan.data.description.notes)
    if plan.concepts:
        notes.append(plan.concepts.lists.origin)
    if spec.paper:
        ours = {"image": spec.backbone.name, "text": spec.text if plan.text else None}
        for kind, theirs in (("image", spec.paper.backbone), ("text", spec.paper.text)):
            if theirs and ours[kind] and ours[kind] != theirs:
                notes.append(f"The {kind} encoder is {ours[kind]}; the paper's is {theirs}.")
    if arm.needs.all_concepts:
        notes.append(f"{arm.name} is given the concepts of later classes from the start.")
    if plan.concepts and plan.concepts.shuffle is not None:
        notes.append(f"{arm.name} is a control: each class has the concepts of another.")
    if arm.needs.true_concepts:
        notes.append(f"{arm.name} is trained on the true concepts.")
    return [*notes, *filter(None, [spec.note])]
