"""The accuracy results as Markdown tables, and a critical-difference diagram."""

import argparse
import math
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import studentized_range, wilcoxon

from benchmarks.accuracy import tables
from benchmarks.markdown import table

LEAKED = [
    "ibm-employee-performance",
    "law-school-admission-bianry",
    "national-longitudinal-survey-binary",
]
PEERS = ["catboost", "xgboost", "lightgbm", "realmlp"]
PRESETS = ["default", "fast", "fast-split", "paper", "best"]
REPORTED = "HDE-Net as reported"


def against_catboost(means: pd.DataFrame) -> str:
    loss, accuracy = (means[name].unstack(0).dropna(how="all") for name in ("log_loss", "accuracy"))
    rows = []
    for name in (*PRESETS, *PEERS[1:]):
        ratios = (loss[name] / loss["catboost"]).dropna()
        honest = ratios.drop(LEAKED, errors="ignore")
        gap = (accuracy[name] - accuracy["catboost"]).dropna()
        rows.append(
            [
                *(name, f"{(ratios < 1).sum()} of {len(ratios)}", f"{ratios.median():.3f}"),
                f"{honest.max():.2f} ({honest.idxmax()[:18]})",
                *(
                    f"{accuracy[name].mean():.4f}",
                    f"{100 * gap.mean():+.2f} / {100 * gap.median():+.2f}",
                ),
            ]
        )
    header = ["", "Lower log loss", "Median ratio", "Worst ratio", "Mean accuracy"]
    return table([*header, "Points over CatBoost, mean / median"], rows)


def losses(means: pd.DataFrame) -> pd.DataFrame:
    return means["log_loss"].fillna(means["rmse"]).unstack(0)


def further_tables(means: pd.DataFrame) -> str:
    ratios = losses(means).div(losses(means)["catboost"], axis=0).drop(columns="catboost")
    rows = [
        [n, f"{(r < 1).sum()} of {len(r)}", f"{r.median():.3f}", f"{r.max():.2f} ({r.idxmax()})"]
        for n, r in ratios.items()
    ]
    return table(["", "Lower loss", "Median ratio", "Worst ratio"], rows)


def costs(runs: pd.DataFrame) -> str:
    """Of the first seed."""
    first = runs[runs["seed"] == 0].set_index(["contender", "table"])
    seconds, graphs = first["seconds"].unstack(0).sum(), first["graph_microseconds"].unstack(0)
    gains, students = graphs["fast"] / graphs["default"], first["is_student"]["default"]
    return "\n".join(
        [
            table(
                ["", "Fit seconds"],
                [(n, f"{seconds[n]:.0f}") for n in ("default", "fast", "catboost")],
            ),
            f"The graph is {gains.median():.1f}x cheaper than `fast` in the median, "
            f"{gains[students > 0].min():.1f}x to {gains.max():.1f}x; "
            f"the ensemble was shipped on {list(students.index[students == 0])}",
        ]
    )


def by_table(means: pd.DataFrame) -> str:
    loss = losses(means)
    loss = loss[[name for name in (*PRESETS, *PEERS) if name in loss and "split" not in name]]
    rows = [
        [name, *("" if math.isnan(x) else f"{x:.{4 if x < 1000 else 6}g}" for x in row)]
        for name, row in loss.iterrows()
    ]
    return table(["Log loss, or RMSE", *loss], rows)


def table_2(means: pd.DataFrame, published: pd.DataFrame, official: list[str]) -> str:
    found = means.loc["paper"].join(published[REPORTED], how="inner")
    found = found[["precision", "recall", "f1", "auc", "accuracy", REPORTED]]
    found.loc["Mean of the official splits"] = found.loc[official].mean()
    rows = [
        [name + " †" * (name in official), *(f"{100 * x:.1f}" for x in row)]
        for name, row in found.iterrows()
    ]
    return table(["", "Precision", "Recall", "F1", "AUC", "Accuracy", "Reported"], rows)


def ranks_among(baselines: pd.DataFrame, accuracy: pd.Series) -> pd.DataFrame:
    """Of 32, on each table. A baseline that could not run on a table comes last there."""
    pool = baselines.assign(entrant=accuracy.round(4))
    return pool.rank(axis=1, ascending=False, na_option="bottom")


def ranking(accuracy: pd.DataFrame, baselines: pd.DataFrame, mixes: pd.Series) -> str:
    rows = []
    for name in (REPORTED, *PRESETS, "catboost"):
        ranks = ranks_among(baselines, accuracy[name])
        mean = ranks.mean()
        rival = mean.drop("entrant").idxmin()
        by_mix = ranks["entrant"].groupby(mixes).mean()
        rows.append(
            [
                *(name, f"{accuracy[name].mean():.4f}", f"{mean['entrant']:.2f}"),
                *(int(mean.rank(method="min")["entrant"]), f"{rival} {mean[rival]:.2f}"),
                *(f"{rank:.1f}" for rank in by_mix),
            ]
        )
    counts = [f"{mix} ({n})" for mix, n in mixes.groupby(mixes).size().items()]
    return table(["", "Mean accuracy", "Mean rank", "Place", "Best baseline", *counts], rows)


def ablations(means: pd.DataFrame, baselines: pd.DataFrame) -> str:
    accuracy, loss = (means[n].unstack(0).loc[baselines.index] for n in ("accuracy", "log_loss"))
    names = sorted(
        (n for n in accuracy if n.startswith("paper")), key=lambda n: ("-k" in n, len(n), n)
    )
    rows = []
    for name in names:
        p_value = (
            "" if name == "paper" else f"{wilcoxon(accuracy[name], accuracy['paper']).pvalue:.2f}"
        )
        rank = ranks_among(baselines, accuracy[name])["entrant"].mean()
        ratio = (loss[name] / loss["paper"]).median()
        rows.append([name, f"{accuracy[name].mean():.4f}", f"{rank:.2f}", f"{ratio:.3f}", p_value])
    return table(["", "Mean accuracy", "Mean rank", "Median log loss ratio", "Wilcoxon p"], rows)


def critical_difference(pool: pd.DataFrame, path: Path) -> None:
    """Demšar's diagram: two models differ by Nemenyi's test if their bars do not overlap."""
    ranks = pool.rank(axis=1, ascending=False, na_option="bottom").mean().sort_values()
    k, n = pool.shape[1], len(pool)
    difference = studentized_range.ppf(0.95, k, math.inf) / 2**0.5 * (k * (k + 1) / (6 * n)) ** 0.5
    figure = Figure((7, 7), layout="constrained")
    axes = figure.subplots()
    for i, (name, rank) in enumerate(ranks.items()):
        colour = "#2f5fd0" if name.startswith("hdenet") else "#a9b1c1"
        axes.errorbar(rank, i, xerr=difference / 2, fmt="o", color=colour)
    axes.set_yticks(range(k), [f"{name}  {rank:.1f}" for name, rank in ranks.items()], fontsize=8)
    axes.set(
        xlabel=f"mean rank on {n} tables; each bar is the critical difference, {difference:.1f}"
    )
    axes.set_ylim(k, -1)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def feature_mix(data: Path, name: str) -> str:
    found = tables.load(data, name)
    n_categorical = len(found.categorical)
    if not n_categorical:
        return "Numbers only"
    return "Mostly categories" if 2 * n_categorical > found.x.shape[1] else "Mostly numbers"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--results", type=Path, required=True)
    options = parser.parse_args()
    runs = pd.read_json(options.results / "scores.jsonl", lines=True)
    means = runs.groupby(["contender", "table"]).mean()
    index = tables.read_index(options.data)
    official = [
        name for name, entry in index.items() if entry["in_paper"] and entry["official_split"]
    ]
    published = pd.read_csv(options.data / "published-accuracy.csv", index_col=0)
    published = published.rename(columns={"hde_net": REPORTED})
    baselines = published.loc[official].drop(columns=REPORTED)
    accuracy = means["accuracy"].unstack(0).loc[official].join(published[REPORTED])
    mixes = pd.Series({name: feature_mix(options.data, name) for name in official})
    housing = means["rmse"].xs("california_housing", level="table")
    more = pd.read_json(options.results / "more.jsonl", lines=True)
    more_means = more.groupby(["contender", "table"]).mean()

    print(against_catboost(means), by_table(means), sep="\n")
    print(costs(runs), further_tables(more_means), by_table(more_means), costs(more), sep="\n")
    print(table(["California Housing", "RMSE"], [(n, f"{x:.4f}") for n, x in housing.items()]))
    print(table_2(means, published, official), ranking(accuracy, baselines, mixes), sep="\n")
    print(ablations(means, baselines))
    ours = accuracy[["default", "paper", "best"]].round(4).add_prefix("hdenet ")
    critical_difference(baselines.join(ours), options.results / "ranks.png")


if __name__ == "__main__":
    main()
