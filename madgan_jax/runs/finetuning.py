"""A run that starts from another run's networks."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from madgan_jax.core.network import Variables
from madgan_jax.core.state import State
from madgan_jax.errors import MadganError
from madgan_jax.generators.fitted import is_fitted
from madgan_jax.runs.run import Run


def adopted(fresh: State, origin: Run) -> State:
    """`fresh`, with the networks of `origin`. The step, the optimisers and the weights start anew.

    What is fitted to the data starts anew as well. An export has no discriminators to give.
    """

    def taken(theirs: Variables, ours: Variables) -> Variables:
        shapes = [
            {jax.tree_util.keystr(path, simple=True, separator="."): np.shape(leaf)
             for path, leaf in jax.tree.leaves_with_path(variables)}
            for variables in (theirs, ours)
        ]  # fmt: skip
        for name in sorted(shapes[0].keys() | shapes[1].keys()):
            there, here = (each.get(name, "absent") for each in shapes)
            if there != here:
                raise MadganError(
                    f"the networks of {origin.path} do not fit: {name} is {there} there and "
                    f"{here} here"
                )

        def copy(new: Any, old: Any) -> Any:
            return jax.tree.map(jnp.array, new if is_fitted(new) else old)

        return jax.tree.map(copy, ours, theirs, is_leaf=is_fitted)

    state, adversaries = origin.state, list(fresh.adversaries)
    for i, (theirs, ours) in enumerate(zip(state.adversaries, adversaries, strict=False)):
        adversaries[i] = ours._replace(variables=taken(theirs.variables, ours.variables))
    return fresh._replace(
        generator=taken(state.sampled, fresh.generator),
        average=fresh.average and taken(state.sampled, fresh.average),
        adversaries=tuple(adversaries),
    )
