"""The model card that goes in a model's folder."""

import re
from collections.abc import Mapping, Sequence

from likelier.errors import shorten
from likelier.manifest import Manifest
from likelier.specs import Pretrained

_MARKUP = re.compile(r"([\\`*_\[\]<>|#&])")


def model_card(manifest: Manifest, notes: Sequence[str], figures: Mapping[str, float]) -> str:
    """`figures` were measured on data that the model was not trained on."""
    lines = [f"# {_text(manifest.name)}", "", _text(manifest.description), ""]
    lines += ['Load it with `likelier.load("FOLDER")`, or name the folder in `--model`.', ""]
    if manifest.fitted:
        lines += ["| Question | Type | Options | Head |", "| --- | --- | --- | --- |"]
        for name, fixed in manifest.fitted.questions.items():
            question = fixed.question
            lines.append(
                f"| {_text(name)} | {question.kind} | {len(question.keys)} | {fixed.head} |"
            )
        lines.append("")
        trunks = (v for v in vars(manifest.fitted.trunk).values() if isinstance(v, Pretrained))
        lines += [f"- The fitted head reads {_trunk(trunk)}." for trunk in trunks]
    if spec := manifest.open:
        state = "calibrated" if spec.calibration else "not calibrated"
        lines.append(f"- The open head reads {_trunk(spec.trunk)}, and is {state}.")
    lines += [f"- {_text(line)}" for note in notes for line in note.splitlines()]
    if shown := {name: value for name, value in figures.items() if name != "step"}:
        lines += ["", "| Held-out figure | Value |", "| --- | --- |"]
        lines += [f"| {name} | {value:.3f} |" for name, value in shown.items()]
    return "\n".join(lines) + "\n"


def _trunk(trunk: Pretrained) -> str:
    return _text(trunk.name) + (f" at `{trunk.revision}`" if trunk.revision else "")


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\1", shorten(text, 2000))
