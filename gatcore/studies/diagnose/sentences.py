"""Puts a diagnosis into words. Each sentence quotes the numbers that it follows from."""

from bisect import bisect
from collections.abc import Iterator, Mapping
from typing import Any

from gatcore.studies.diagnose.comparing import SIDES, Comparisons, verdict_of
from gatcore.studies.diagnose.report import Finding, Gain, Question, Report

FAMILY_LABELS = {
    "no_graph": "No graph",
    "no_attention": "No attention",
    "static": "Static attention",
    "dynamic": "Dynamic attention",
}
# The question, its subject, and the two sides.
_QUESTIONS = {
    "graph": ("Does the graph help?", "the graph", "The best graph model", "the best model without it"),
    "attention": ("Does attention help?", "attention", "The best attention model", "plain convolution"),
    "dynamic": ("Is dynamic attention needed?", "dynamic attention", "Dynamic attention", "static attention"),
}
_ADVICE = {
    "no_graph": "No graph model was measurably better",
    "no_attention": "It uses the graph, which helps, and no attention model was measurably better",
    "static": "Attention helps, and dynamic attention was not measurably better than this static one",
    "dynamic": "Attention helps, and static attention was measurably worse",
}

_FEW_EDGES = 100
_CLEAR_HOMOPHILY = 0.1
_INFORMATIVE = 0.05
_BLIND_AUC = 0.6
_PERFECT_AUC = 0.999
_UNIFORM_ENTROPY = 0.95


def points(share: float, sign: str = "+") -> str:
    """One decimal place, or more if a number that is not 0 would read as 0."""
    value = round(100 * share, 4) + 0.0
    decimals = next((it for it in range(1, 5) if round(value, it)), 1)
    return f"{value:{sign}.{decimals}f}".replace("-", "−")


def interval(gain: Gain | Finding, sign: str = "+") -> str:
    return " to ".join(points(end, sign) for end in gain["ci95"] or ())


def gain_text(gain: Gain | Finding) -> str:
    return f"{points(gain['difference'])} points" + (f" ({interval(gain)})" if gain["ci95"] else "")


def model_text(model: Mapping[str, Any]) -> str:
    if model["type"] == "majority":
        return "always the commonest class"
    name = "mean aggregation (gat with uniform weights)" if model.get("uniform") else model["type"]
    heads = f"{model['heads']} heads of " if model.get("heads", 1) > 1 else ""
    blocks = f"{model['depth']} {model['block']} block{'s' * (model['depth'] > 1)}"
    if model.get("edge_features"):
        name += " with edge weights" if model["type"] == "gcn" else " with edge features"
    return f"{name}, {blocks}, {heads}{model['width']} channels, dropout {model['dropout']}"


def counted(count: float, noun: str) -> str:
    whole = max(round(count), 1)
    return f"{whole:,} {noun}{'s' * (whole > 1)}"


def ask(name: str, findings: Mapping[str, Finding], compared: Comparisons) -> Question:
    finding, (question, subject, side, rival) = findings[name], _QUESTIONS[name]
    size = f"{points(abs(finding['difference']), '')} points of {compared.metric.phrase}"
    answer = {"helps": "Yes", "hurts": "No, it hurts", "no_evidence": "No evidence"}[finding["verdict"]]
    if finding["verdict"] == "no_evidence":
        rivals_score = compared.score(compared.best_in(SIDES[name][1]))
        text = _without_evidence(finding, rival, 1 - rivals_score["difference"] if rivals_score else 1)
    else:
        text = f"{side} scores {size} {'above' if finding['verdict'] == 'helps' else 'below'} {rival}."
    earlier = list(_QUESTIONS)[: list(_QUESTIONS).index(name)]
    unproven = [_QUESTIONS[it][1] for it in earlier if it in findings and findings[it]["verdict"] != "helps"]
    if finding["verdict"] == "helps" and unproven:
        answer = f"Only against {rival}"
        text += f" That is no reason to use {subject}, since {unproven[0]} has not been shown to help."
    return {"question": question, "answer": answer, "explanation": text, **finding}


def _without_evidence(finding: Finding, rival: str, room: float) -> str:
    """`room` is what the rival lacks of a perfect score."""
    if room < 1e-9:
        return f"There was no room for a gain, because {rival} got a perfect score in every trial."
    if (most := finding["ci95"][1]) < room:
        ruled_out = f"For the networks tried, a gain of more than {points(most, '')} points over {rival} is"
    else:
        ruled_out = f"A perfect score is {points(room, '')} points above {rival}, and no gain up to that is"
    margin = f"about ±{points(finding['least_margin'], '')} points"
    if not finding["least_margin"]:
        remedy = "More effort could settle it, because each further trial draws a new graph."
    elif finding["settled_by"] == "effort":
        remedy = (
            f"More effort could settle it: further trials would narrow the interval, at best to {margin}."
        )
    else:
        remedy = (
            f"Further trials would still leave {margin}, so only more labelled test nodes could settle it."
        )
    return f"{ruled_out} ruled out. {remedy}"


def summary(report: Report) -> str:
    """One line, for a job that is being followed."""
    stage = "" if report["complete"] else f"After {report['trials']} of {report['planned_trials']} trials: "
    if not report["questions"]:
        scores = [
            f"{FAMILY_LABELS[name].lower()} {points(family['score'], '')}"
            for name, family in report["families"].items()
        ]
        return stage + (", ".join(scores) + "; " if scores else "") + "verdicts need two trials that finish."
    phrases = {"helps": "{} helps", "hurts": "{} hurts", "no_evidence": "no evidence that {} helps"}
    text = "; ".join(
        f"{phrases[it['verdict']].format(_QUESTIONS[name][1])} ({points(it['difference'])})"
        for name, it in report["questions"].items()
    )
    return f"{stage}{text}." if stage else f"{text[0].upper()}{text[1:]}."


def advice(family: str | None, report: Report) -> str:
    """`family` is None if no network has been shown to be better than guessing."""
    if family is None:
        return "No network has been shown to be needed, so the simplest model guesses the commonest class."
    chosen, megabytes = report["families"][family], report["families"][family]["estimated_memory_bytes"] / 1e6
    doubt = next((it for it in report["questions"].values() if it["verdict"] != "helps"), None)
    reason = _ADVICE[family]
    if doubt and doubt["verdict"] == "no_evidence":
        reason += f", though the interval of that gain reaches {points(doubt['ci95'][1])} points"
    cost = f"{chosen['estimated_seconds']:,.1f} s on one core, and {megabytes:,.0f} MB"
    return f"Use {model_text(chosen['model'])}. {reason}. Training it takes an estimated {cost}."


def why(report: Report) -> list[str]:
    helps = {name for name, it in report["questions"].items() if it["verdict"] == "helps"}
    paragraphs = (
        _edge_features(report, "attention" in helps),
        _labels_along_edges(report, "graph" in helps),
        _features_on_edges(report, "attention" in helps),
        _ceiling(report),
        _use(report, "attention" in helps),
    )
    return [text for sentences in paragraphs if (text := " ".join(sentences))]


def _edge_features(report: Report, attention_helps: bool) -> Iterator[str]:
    if not (columns := report["graph"]["edge_features"]):
        return
    yield f"Each edge has {counted(columns, 'feature')}, which gat and gatv2 used in their scores."
    if report["graph"]["edge_weights"]:
        yield "Plain convolution was tried with and without it as a weight."
        yield "So the verdict on attention says whether learnt coefficients beat both given and equal ones."
    else:
        yield "Plain convolution can take only one weight that is never negative, so it did without."
        yield "So the verdict on attention is about attention and the edge features together."
    if attention_helps:
        yield "Without the edge features, attention might not help."
    yield "Dot-product attention cannot read edge features, so half of the dynamic family did without."


def _labels_along_edges(report: Report, graph_helps: bool) -> Iterator[str]:
    homophily, informativeness = (
        report["graph"]["adjusted_homophily"],
        report["graph"]["label_informativeness"],
    )
    if homophily is None or informativeness is None:
        return
    if (report["graph"]["labelled_edges"] or 0) < _FEW_EDGES:
        yield f"Adjusted homophily is {_share(homophily)}, but it rests on too few labelled edges."
        return
    often = "more often than" if homophily > 0 else "less often than"
    often = often if abs(homophily) > _CLEAR_HOMOPHILY else "about as often as"
    yield f"Neighbours share a class {often} by chance (adjusted homophily {_share(homophily)})."
    yield f"One neighbour's label removes {informativeness:.1%} of the uncertainty about a node's own."
    if graph_helps and informativeness < _INFORMATIVE:
        yield "The graph helps all the same, so it carries more than one neighbour's label shows."


def _features_on_edges(report: Report, attention_helps: bool) -> Iterator[str]:
    if not report["graph"]["features"]:
        lacking = (
            "node features"
            if report["graph"]["edge_features"]
            else "features to tell a good edge from a bad one"
        )
        yield f"The graph has no {lacking}, so each node's input is its id."
    if (auc := report["graph"]["feature_edge_auc"]) is None:
        return
    whose = "nodes' " if report["graph"]["edge_features"] else ""
    how = ["hardly", "partly", "mostly", "all but perfectly"][bisect([_BLIND_AUC, 0.9, _PERFECT_AUC], auc)]
    yield (
        f"Classes predicted from the {whose}features alone can {how} tell an edge within a class from one "
        f"across classes (AUC {_share(auc)}, where guessing gives 0.5)."
    )
    if auc >= _PERFECT_AUC:
        yield "Fountoulakis et al. call this the easy regime, in which the features alone already suffice."
    else:
        yield "Fountoulakis et al. call this the hard regime: attention based on them misjudges edges."
    if attention_helps and auc < _BLIND_AUC:
        yield "Attention helps all the same, so it draws on more than those predictions."


def _ceiling(report: Report) -> Iterator[str]:
    if not (ceiling := report["ceiling"]) or not ceiling["ci95"]:
        return
    told = "A network that is told which edges join equal labels, even at test nodes,"
    if verdict_of(ceiling) == "helps":
        yield f"{told} gains {gain_text(ceiling)} over plain convolution."
        yield "That is the worth of perfect knowledge of the edges, which no real model has."
    else:
        yield f"{told} shows no measurable gain over plain convolution: {gain_text(ceiling)}."


def _use(report: Report, attention_helps: bool) -> Iterator[str]:
    if (
        not (use := report["use"])
        or not use["ci95"]
        or use["entropy"] is None
        or use["least_entropy"] is None
    ):
        return
    shape = "stays nearly uniform" if use["least_entropy"] > _UNIFORM_ENTROPY else "is not uniform"
    yield (
        f"The learnt attention {shape}: its entropy is {_share(use['entropy'])} on average and "
        f"{_share(use['least_entropy'])} in its sharpest head, where uniform weights give 1."
    )
    against = (
        f"Against the same network with its attention flattened at test time, it scores {gain_text(use)}"
    )
    if verdict_of(use) != "helps":
        yield f"{against}, so nothing shows that the network uses it."
        if attention_helps:
            yield "Its gain may therefore come from how it trains, and not from which neighbours it favours."
    elif attention_helps:
        yield f"{against}, so the network uses it."
    else:
        yield f"{against}. So the network leans on it, but does not measurably beat one trained without it."


def _share(value: float) -> str:
    return f"{value:.3f}".replace("-", "−")
