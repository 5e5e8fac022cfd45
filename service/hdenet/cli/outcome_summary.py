"""What `hdenet outcomes` prints."""

from typing import Any

from hdenet.cli import comparing
from hdenet.cli.display import SCORE_NAMES, aligned, count, score_table, score_text
from hdenet.errors import quote

_OF_LABELS = {
    "n_blank": "{} without an id or a label: skipped",
    "n_repeated": "{} whose id came before: the last one counts",
    "n_conflicting": "{} of those ids with differing labels",
    "n_unmatched": "{} whose id is not in the log: left out",
}
_OF_PREDICTIONS = {
    "n_without_id": "{} without an id: left out",
    "n_repeated": "{} whose id this version had scored before: the first one counts",
    "n_unmatched": "{} with no label yet: left out",
}


def summary(result: dict[str, Any]) -> str:
    labels = result["labels"]
    parts = [f"Read {count(labels['n_rows'], 'label')}.{_counts(labels, _OF_LABELS)}"]
    parts += [_model(model, result["every"]) for model in result["models"]]
    for found in result["shadows"]:
        title = (
            f"The shadow {_name(found['shadow'])} as the new model, against {_name(found['live'])}"
            f", on the {count(found['n_rows'], 'row')} that both scored:"
        )
        comparison = found | {"scores": found["live_scores"]}
        parts.append(f"{title}\n{comparing.summary(comparison, found['shadow_scores'])}")
    return "\n\n".join(parts)


def _model(model: dict[str, Any], every: str) -> str:
    role = ", as the shadow," * model["is_shadow"]
    lines = [
        f"{_name(model)}{role} scored {count(model['n_logged'], 'row')} from {model['first']} to "
        f"{model['last']}.{_counts(model, _OF_PREDICTIONS)}"
    ]
    if model["n_rows"]:
        columns = {"outcomes": model["scores"], "training": model["training"]["scores"]}
        margins = {"outcomes": model["margins"], "training": model["training"]["margins"]}
        lines.append(f"Scores on {count(model['n_rows'], 'labelled row')}:")
        lines.append(score_table(columns, margins, model["level"]))
        keys = [key for key in SCORE_NAMES if any(key in period for period in model["periods"])]
        rows = [
            [
                *(period["start"], f"{period['n_rows']:,}"),
                *(score_text(period.get(key), like=model["margins"].get(key)) for key in keys),
            ]
            for period in model["periods"]
        ]
        lines.append(aligned([[f"{every} (UTC)", "rows", *map(SCORE_NAMES.get, keys)], *rows]))
    return "\n".join(lines)


def _name(model: dict[str, Any]) -> str:
    return f"{quote(model['model'])} (version {model['version']})"


def _counts(found: dict[str, Any], meanings: dict[str, str]) -> str:
    return "".join(f"\n  {meanings[k].format(f'{found[k]:,}')}" for k in meanings if found.get(k))
