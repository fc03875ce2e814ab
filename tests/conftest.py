"""Tests run on four CPU devices, with a cache of their own."""

import os

os.environ["JAX_PLATFORMS"] = os.environ.get("MADGAN_TEST_PLATFORM", "cpu")
os.environ["JAX_NUM_CPU_DEVICES"] = "4"
# Compiling dominates the suite, and these programs are too small to gain from optimisation.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"

import jax
import pytest

from madgan_jax import cli


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=6, help="how often one slow test kills a run")


def pytest_configure(config):
    """Keep compiled programs from one run of the suite to the next; `--cache-clear` drops them."""
    if hasattr(config, "cache"):
        jax.config.update("jax_compilation_cache_dir", str(config.cache.mkdir("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["MADGAN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def x64():
    """As with JAX_ENABLE_X64=1."""
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


@pytest.fixture
def madgan(capsys):
    """Run the command in this process, and return what it printed."""

    def run(*arguments):
        capsys.readouterr()
        status = cli.main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


@pytest.fixture
def refusal(capsys):
    """Run a command that must fail with one line, and return that line."""

    def run(*arguments):
        capsys.readouterr()
        try:
            status = cli.main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        assert status != 0
        assert printed.out == ""
        (line,) = printed.err.splitlines()
        return line

    return run
