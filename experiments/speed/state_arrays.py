"""A state and its networks' constants, under the names that `torch_defaults.py` reads."""

from typing import Any

import jax
import numpy as np

import madgan_jax as mg
from madgan_jax.kinds.tables import layout
from madgan_jax.nets import autoregressive
from madgan_jax.pretrained import resnet

Arrays = dict[str, np.ndarray]


def state_arrays(setup: mg.Setup, state: mg.State) -> Arrays:
    """Those of the generator begin with `g_`, the discriminator's `d_`, and the rest `fixed_`."""
    groups = (_table if setup.config.data.kind == "tables" else _photographs)(setup, state)
    return {
        jax.tree_util.keystr(path, simple=True, separator="_").replace(".", "_"): np.asarray(leaf)
        for path, leaf in jax.tree.leaves_with_path(groups)
    }


def _photographs(setup: mg.Setup, state: mg.State) -> dict[str, Any]:
    (adversary,), statistics = state.adversaries, state.generator.statistics
    frozen, d = resnet.resnet18(), adversary.variables.params["discriminator"]
    fixed = {name: {"kernel": k, "bias": b.ravel()} for name, (k, b) in frozen._load().items()}
    fixed |= {"mean": resnet._MEAN, "deviation": resnet._DEVIATION}
    fixed |= statistics["trunk"]["noise"] | statistics["entries"]["place"]["gmm"]._asdict()
    return {
        "g": state.generator.params["trunk"],
        "d": d["body"] | {"head": d["head"]["kernel"]},
        "fixed": fixed | {"encoder": adversary.memory["encoder"]},
    }


def _table(setup: mg.Setup, state: mg.State) -> dict[str, Any]:
    table, params = setup.config.data, jax.tree.map(lambda x: x[0], state.generator.params["heads"])
    slots = layout.slots(table.units.columns, table.coded, table.order, table.parents)
    model = autoregressive._Model(slots, table.count, setup.config.model.generator_width)
    tokens, centres = model.tokens, autoregressive._CENTRES
    gains = model.shrunk({"tokens": np.float32(1), "logits": np.float32(1), "hats": np.float32(1)})
    prior = np.hstack([np.tile(tokens.rest[:, None] / len(centres), len(centres)), tokens.mass])
    rows = tokens.first[:, None] + np.arange(prior.shape[1])
    fixed = {
        "columns": model.columns,
        "parents": model.parents,
        "low": tokens.low,
        "high": tokens.high,
        "below": np.pad(tokens.mass.cumsum(1), [(0, 0), (1, 0)]),
        "rest": tokens.rest[:, None],
        "first": tokens.first[:, None],
        "rows": rows.clip(0, len(params["logits"]) - 1),
        "prior": np.where(prior > 0, np.log(prior.clip(1e-30)), -1e9)[..., None],
        "trust": gains["tokens"],
        "hat_gain": gains["hats"],
        "hats": np.arange(autoregressive._HATS, dtype=np.float32)[:, None],
        "centres": centres,
        "widening": np.log(1 - centres.var()) / 2,
    }
    return {"g": params, "fixed": fixed}
