"""From a task's descriptor to the weights w, and from votes to the scores that they mix."""

from __future__ import annotations

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from .._base.checks import Array, amount, one_of, probability
from ._describe import SIZES, Descriptor, Seen, describe
from ._layers import TINY, Params, Tensor, apply, layer, shares, unit
from ._losses import LOSSES
from ._table import Table

FORMS = ("equivariant", "mlp", "global", "uniform", "backbone")
CALIBRATIONS = ("scaled", "learned", "center", "sign", "identity")
_WIDTH, _ROUNDS, _SUMS = 16, 2, 4
START = 0.25  # every weight before training, about the size that they end at


@dataclass(frozen=True, kw_only=True)
class Gate:
    """S = Σ_k w_k Cal(A_k), with Σ|w_k| = 1.

    form: "equivariant" passes messages between annotators, so it takes any number in any order.
        "mlp" reads the whole descriptor at once. "global" learns one w for all tasks. "uniform"
        learns nothing, and "backbone" listens to the backbone's votes alone.
    descriptor: any of "triangles" and "statistics", of the votes; "features", which is how the
        votes agree with the embedding; and "metadata", the share of it that is missing.
    signed: whether a weight may be negative. If not, w is a softmax.
    calibration: "identity", "sign" and "center" as in `mix`. "scaled" centres each annotator, and
        gives all one norm. "learned" starts from that, and learns each one's scale and offset.
    loss: the outer loss that trains the gate.
    entropy: the weight of a reward for the entropy of |w|.
    min_mass: the share of the weight that is spread evenly over the annotators who voted.
    flips: in training, each annotator's votes are negated with this probability.
    thinning: in training, the descriptor loses a random share of the pairs, up to this. The loss
        keeps them, so the gate learns to read faint tasks from targets that are clear.
    adversary: in training, the share of missing metadata is moved by this much, up or down or not
        at all, whichever is worst for the gate.
    """

    form: str = "equivariant"
    descriptor: tuple[str, ...] = ("triangles",)
    signed: bool = True
    calibration: str = "scaled"
    loss: str = "leave-one-out"
    entropy: float = 0.0
    min_mass: float = 0.0
    flips: float = 0.25
    thinning: float = 0.6
    adversary: float = 0.0

    def __post_init__(self) -> None:
        one_of("form", self.form, FORMS)
        one_of("calibration", self.calibration, CALIBRATIONS)
        one_of("loss", self.loss, tuple(LOSSES))
        parts = (self.descriptor,) if isinstance(self.descriptor, str) else tuple(self.descriptor)
        for part in parts or [""]:
            one_of("descriptor", part, tuple(SIZES))
        object.__setattr__(self, "descriptor", parts)
        for name in ("min_mass", "flips", "thinning", "adversary"):
            object.__setattr__(self, name, probability(name, getattr(self, name)))
        amount("entropy", self.entropy)
        if self.adversary and "metadata" not in parts:
            raise ValueError('an adversary alters the metadata, so the descriptor needs "metadata"')

    @property
    def _knows_names(self) -> bool:
        """Whether it has parameters for particular annotators."""
        return self.form in ("mlp", "global") or self.calibration == "learned"

    def _init(self, count: int, rng: np.random.Generator) -> Params:
        """Before training, w is uniform."""
        node, edge = np.sum([SIZES[part] for part in self.descriptor], 0)
        params: Params = {}
        if self.form == "equivariant":
            params["start"] = layer(node + 1, _WIDTH, rng)
            for step in range(_ROUNDS):
                params[f"guess{step}"] = layer(_WIDTH, 1, rng)
                params[f"message{step}"] = layer(2 * _WIDTH + 2 * edge, _WIDTH, rng)
                params[f"update{step}"] = layer(2 * _WIDTH + _SUMS, _WIDTH, rng)
            params["end"] = layer(_WIDTH, 1, rng, 0)
        if self.form == "mlp":
            params["start"] = layer(count * (node + count * edge), 4 * _WIDTH, rng)
            params["end"] = layer(4 * _WIDTH, count, rng, 0)
        if self.form == "global":
            params["end"] = np.zeros(count)
        if self.calibration == "learned":
            params |= {"scale": np.ones((count, 1, 1)), "offset": np.zeros((count, 1, 1))}
        return params

    def _terms(self, table: Table) -> Array:
        """[term, annotator, column]: Cal is the sum of these, each times its coefficient."""
        if self.calibration == "learned":
            return np.stack([table.standard, table.scaled(np.abs(table.votes))])
        if self.calibration in ("identity", "sign"):
            return (table.votes if self.calibration == "sign" else table.votes.clip(0))[None]
        return (table.centred if self.calibration == "center" else table.standard)[None]

    def _coefficients(self, params: Params) -> Tensor:
        """[term, annotator]."""
        if self.calibration != "learned":
            return np.ones((1, 1), np.float32)
        scale, offset = params["scale"][:, 0, 0], params["offset"][:, 0, 0]
        return scale * np.eye(2, 1) + offset * np.eye(2, 1, -1)

    def _calibrate(self, params: Params, table: Table) -> Array:
        return np.sum(self._coefficients(params)[..., None] * self._terms(table), 0)

    def _speaks(self, table: Table) -> Array:
        """Centring leaves nothing of an annotator who gave only one answer."""
        yes, no = ((sign * table.votes > 0) @ table.count > 0 for sign in (1, -1))
        return (yes | no if self.calibration in ("identity", "sign") else yes & no).astype("f")

    def _weights(self, params: Params, seen: Seen, backbone: bool) -> Tensor:
        """w, at the scale that "leave-one-out" fits. A `backbone` that votes comes last."""
        spoke = seen.speaks
        own = jnp.zeros(len(spoke)).at[-1].set(backbone)
        if self.form == "backbone":
            return own
        raw = jnp.zeros(len(own)) + (params["end"] if self.form == "global" else 0)
        if self.form in ("equivariant", "mlp"):
            descriptor = describe(seen, self.descriptor)
            network = _equivariant if self.form == "equivariant" else _plain
            raw = network(params, descriptor, own, spoke)
        w = START * (1 + raw if self.signed else jnp.exp(jnp.minimum(raw, 20))) * spoke
        even = shares(jnp.where(w < 0, -spoke, spoke)) * abs(w).sum()
        return (1 - self.min_mass) * w + self.min_mass * even

    def _penalty(self, w: Tensor) -> Tensor:
        mass = abs(shares(w))
        return self.entropy * mass @ jnp.log(mass + TINY)


def _plain(params: Params, descriptor: Descriptor, own: Tensor, spoke: Tensor) -> Tensor:
    flat = jnp.concatenate([descriptor.nodes.ravel(), descriptor.edges.ravel()])
    return apply(params["end"], jax.nn.relu(apply(params["start"], flat)))


def _equivariant(params: Params, descriptor: Descriptor, own: Tensor, spoke: Tensor) -> Tensor:
    """Each round guesses weights u, and tells annotator k how its triangles close under them."""
    nodes, edges, t = descriptor
    count = len(own)
    others = (1 - jnp.eye(count)) * spoke
    h = jax.nn.silu(apply(params["start"], jnp.column_stack([nodes, own])))
    for step in range(_ROUNDS):
        u = unit((1 + apply(params[f"guess{step}"], h)[:, 0]) * spoke)
        rest = others * u  # row k: the guess without k
        closes = [
            jnp.einsum("klm,kl,km->k", t, rest, rest),
            jnp.einsum("kkl,kl->k", t, rest),
            jnp.einsum("klm,l,m->k", t, u, u),
        ]
        shape = (count, count, _WIDTH)
        ends = [jnp.broadcast_to(h[:, None], shape), jnp.broadcast_to(h, shape)]
        sent = jnp.concatenate([*ends, edges, edges * u[:, None]], -1)
        messages = jax.nn.silu(apply(params[f"message{step}"], sent)) * others[..., None]
        heard = messages.sum(1) / jnp.sqrt(others.sum(1, keepdims=True) + 1)
        told = jnp.column_stack([h, heard, jnp.arcsinh(jnp.stack(closes, -1)), u])
        h += jax.nn.silu(apply(params[f"update{step}"], told))
    return apply(params["end"], h)[:, 0]
