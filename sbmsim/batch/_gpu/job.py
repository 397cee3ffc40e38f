"""Some trials of one model, in the terms of cuda/trial.cu, which says what each name means."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._base.checks import Array
from ..._base.lanes import with_padding
from ...mixing import Rule
from ...partition import message_pairs, pair_weights
from ...planted import Model, Plan, any_mark, law_of, plan_of, shares_of
from ...theory import by_class
from .device import Device
from .source import COUNTS, GROUPS, MOST_SUMS, STAGES


class Job(NamedTuple):
    keys: Array  # one for each trial
    plan: Plan
    rule: Rule
    stages: tuple[str, ...]  # without "sample" if the host is to draw the marks
    blocks: int  # in a team
    fields: dict[str, Any]  # the numbers and the tables

    def lengths(self) -> dict[str, int]:
        """Of the arrays that each trial has to itself."""
        n, r, room = (self.fields[name] for name in ("n", "r", "room"))
        panels = math.ceil(r / 4)
        entries = min(2 * room, n * (n - 1))
        lengths = {
            "outcome": COUNTS + r * (r + 1),
            "arrivals": int(self.blocks > 1),
            "board": 2 * self.blocks * MOST_SUMS * (self.blocks > 1),
            **dict.fromkeys(("other", "mark"), room),
            **dict.fromkeys(("mark_start", "start"), n + 1),
            **dict.fromkeys(("truth", "later", "labels", "u", "nearest"), n),
            "entries": entries,
            "spare": 3 * n,
            "vectors": 2 * panels * n,
            "points": panels * n,
            "matrices": 4 * (4 * panels) ** 2 + 2 * 4 * panels,
            "turn": 4 * panels**2,
            "centres": 2 * r * panels,
            "totals": r,
        }
        if "propagate" in self.stages:
            links = n * (n - 1) if self.fields["complete"] else entries
            lengths |= {
                "links": links,
                "tables": links * r * panels * self.fields["has_table"],
                "messages": 2 * links * panels,
                **dict.fromkeys(("field", "beliefs", "renewed", "history"), n * panels),
                "sizes": (GROUPS + 1) * panels,
            }
        return lengths


def job_for(device: Device, model: Model, method: str, rule: Rule, keys: Array) -> Job:
    plan = plan_of(model)
    fields = {"n": model.n, "r": model.r, "propensity": plan.propensity}
    fields |= _sampler_fields(model, plan) | _rule_fields(rule)
    if method == "bp":
        fields |= _message_fields(model, plan, rule)
    spectral = fields.get("spectral_start", True)
    wanted = {
        "sample": not len(plan.propensity),
        "embed": spectral,
        "cluster": spectral,
        "propagate": method == "bp",
        "move": method == "correlation",
    }
    stages = tuple(stage for stage in STAGES if wanted.get(stage, True))
    fields["stages"] = sum(1 << STAGES.index(stage) for stage in stages)
    work = (plan.votes + model.n * model.r) * math.ceil(model.r / 4)
    at_once = model.n // GROUPS if method == "bp" else model.n
    return Job(keys, plan, rule, stages, device.team_blocks(work, at_once), fields)


def _sampler_fields(model: Model, plan: Plan) -> dict[str, Any]:
    law, annotators = plan.candidates, len(model.annotators)
    with np.errstate(divide="ignore", over="ignore"):
        gap = 1 / np.abs(np.log1p(-np.minimum(any_mark(law_of(model)), 1)))
    return {
        # By Bernstein's inequality, a sample needs more with a chance below 10⁻²¹.
        "room": int(plan.votes + 10 * math.sqrt(annotators * plan.votes)) + 40 * annotators,
        "annotators": annotators,
        "has_table": len(gap) > 2,
        "class_end": np.cumsum(plan.streams.sizes),
        "gap": np.minimum(gap, 1e300),
        **{name: getattr(law, name) for name in ("width", "first", "last", "hazard", "answer")},
        "span": law.span,
    }


def _rule_fields(rule: Rule) -> dict[str, Any]:
    kinds, states = rule.silent.shape
    # A weighted sum is scaled to fit single precision. The spectral method ignores its scale.
    unit = 1 if kinds > 1 else np.abs(rule.gain).max() or 1
    scaled = {"silent": rule.silent / unit, "gain": rule.gain / unit}
    return {"kinds": kinds, "states": states, "contrast": rule.contrast, **scaled}


def _message_fields(model: Model, plan: Plan, rule: Rule) -> dict[str, Any]:
    """The choices of `partition._factors` and `_inference`, made from the model alone."""
    n, shares = model.n, shares_of(model)
    silent = np.logaddexp.reduce(rule.silent, axis=1)
    complete = bool(np.ptp(silent)) and message_pairs(n, plan.votes, True) == n * (n - 1) // 2
    pull, silence = pair_weights(silent[None], silent)[1], by_class(silent, shares)
    silence_tells = np.ptp(silence) > 1e-9 * np.abs(silence).max()
    return {
        "complete": complete,
        # Otherwise the fields tell the classes apart, or a table does, and it starts from those.
        "spectral_start": len(silent) == 2 and not (model.features or model.revealed),
        "places_all": bool(silence_tells or np.ptp(shares) or model.features),
        "features": model.features,
        "revealed": model.revealed,
        "shares": with_padding(shares),
        "by_share": np.argsort(-shares, kind="stable"),
        "pull": pull * (not complete),
        "restored": -rule.replaced if complete and len(plan.propensity) else np.empty(0),
    }
