"""The established implementations that image scores are checked against."""

from unittest import mock

import pytest


def oracle(name):
    """Import a module that may import torchvision, or skip the test."""
    torch = pytest.importorskip("torch")
    # PyPI's torchvision describes compiled operators that a CPU build of torch cannot load, and
    # fails on import. No oracle calls them.
    with mock.patch.object(torch.library, "register_fake", return_value=lambda function: function):
        pytest.importorskip("torchvision")
    return pytest.importorskip(name)
