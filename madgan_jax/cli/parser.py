"""The `madgan` command's arguments. JAX is not imported until they have been parsed."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from madgan_jax import __version__

_DATA = (
    "gmm1d, ring or grid; a folder or zip of images; a folder of idx files; an .npy or .npz file; "
    "a .csv, .tsv, .parquet or .xlsx table; "
    "tfds:NAME; stacked:DATA or compositional:DATA; pairs:DATA or pairs-right:DATA"
)

# The settings that have a flag of their own: its value's name, and its help.
_FLAGS = {
    "method": ("M", "one of those in docs/methods.md (default: the best for the data)"),
    "preset": ("P", "a paper's set-up, from docs/settings.md"),
    "generators": ("K", "how many generators; where weights are learned, the most"),
    "labels": ("N|DATA", "learn classes too: from N of the data's labels, or from labelled DATA"),
    "steps": ("N", "the total number of steps; a larger one extends a run"),
    "batch_size": ("B", "real examples in a batch, over all devices"),
    "size": ("N|HxW", "scale and crop images to this square, or height and width"),
    "init": ("RUN", "start from this run's networks, with a fresh schedule"),
    "extractor": ("NAME", "log FID in this net's features, and choose the best step by it"),
    "seed": ("S", "of the weights, the noise and the order of the data"),
    "devices": ("N", "how many devices to use (default: all)"),
    "checkpoint_every": ("N", "steps between checkpoints"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return name.strip().replace("-", "_"), value.strip()


def _cell(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not COLUMN=VALUE")
    return name, value


def _step(text: str) -> int | str:
    if text != "best" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor 'best'")
    return text if text == "best" else int(text)


def parse(argv: Sequence[str] | None) -> dict[str, Any]:
    """The "command", and the keywords of its function."""
    arguments = vars(_parser().parse_args(argv))
    if arguments["command"] == "train":
        names = [*_FLAGS, "conditional", "drop", "column_types"]
        flags = {name: arguments.pop(name) for name in names}
        given = {name: value for name, value in flags.items() if value is not None}
        arguments["settings"] = dict(arguments.pop("set")) | given
    return arguments


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="madgan", description="GANs that keep every mode of their data.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    train = commands.add_parser("train", help="train a GAN; the same command again resumes")
    train.add_argument("data", metavar="DATA", help=_DATA)
    train.add_argument("--out", metavar="RUN", required=True, help="a folder, or gs://BUCKET/RUN")
    for name, (value, description) in _FLAGS.items():
        train.add_argument(f"--{name.replace('_', '-')}", metavar=value, help=description)
    train.add_argument(
        "--set", metavar="KEY=VALUE", type=_setting, action="append", default=[],
        help="any other setting in docs/settings.md; may be repeated",
    )  # fmt: skip
    train.add_argument(
        "--conditional", action="store_const", const=True, help="learn the classes as a condition"
    )
    train.add_argument("--dry-run", action="store_true", help="print all settings, and stop")

    def on_run(name: str, description: str, out: str = "", data: bool = False) -> Any:
        command = commands.add_parser(name, help=description, description=description)
        command.add_argument("run", metavar="RUN")
        command.add_argument("--step", metavar="N|best", type=_step, help="(default: the newest)")
        if data:
            command.add_argument("data", metavar="DATA", help="the examples, in any form of data")
        if out:
            command.add_argument("--out", metavar="PATH", required=True, help=out)
        return command

    forms = ".npz, .npy, .csv, .tsv, .parquet, .xlsx, .png, or a folder for image files"
    sample = on_run("sample", "draw examples from a run", forms)
    sample.add_argument("-n", type=int, default=64, help="how many (default: 64)")
    sample.add_argument(
        "--where", metavar="COLUMN=VALUE", type=_cell, action="append",
        help="only such rows; may be repeated",
    )  # fmt: skip
    sample.add_argument("--class", dest="label", metavar="NAME", help="after --conditional")
    sample.add_argument(
        "--truncation", metavar="T", type=float, help="below 1, more typical and less varied"
    )

    forms = "FILE.onnx, FILE.jax, or a new folder for a small run"
    on_run("export", "write the generators for use elsewhere", forms)

    evaluate = on_run("evaluate", "score a run, beside what true data scores")
    evaluate.add_argument("--json", dest="as_json", action="store_true", help="print JSON")
    evaluate.add_argument("-n", type=int, help="how many samples (default: the protocol's)")
    evaluate.add_argument("--data", metavar="DATA", help="the run's data, if it has moved")
    evaluate.add_argument("--test", metavar="DATA", help="examples that the run has not seen")
    evaluate.add_argument("--extractor", metavar="NAME", help="inception or dinov2-small, for FID")
    evaluate.add_argument("--weights", metavar="FILE", help="the extractor's, if not downloaded")
    evaluate.add_argument(
        "--nearest", metavar="FILE", help="a .png of samples above their nearest training images"
    )

    inspect = commands.add_parser("inspect", help="show what a model would see of some data")
    inspect.add_argument("data", metavar="DATA", help=_DATA)
    inspect.add_argument("--size", metavar="N|HxW", help=_FLAGS["size"][1])
    inspect.add_argument("--out", metavar="FILE", help="all examples as .npz, or a .png")
    for command in (train, inspect):
        command.add_argument("--drop", metavar="COLUMN", action="append", help="leave it out")
        command.add_argument(
            "--type", metavar="COLUMN:TYPE", dest="column_types", action="append",
            help="number, category, boolean, datetime, identifier or text",
        )  # fmt: skip

    forms = ".csv, .tsv, .npy or .npz"
    on_run("assign", "cluster examples by their likeliest generator", forms, data=True)
    on_run("classify", "name examples' classes, after training with --labels", forms, data=True)
    on_run("features", "export the discriminator's features", ".npy or .npz", data=True)

    translate = on_run("translate", "write each generator's answer to images", "a new folder")
    translate.add_argument("input", metavar="INPUT", help="an image, a folder or a zip")

    project = on_run("project", "find examples' generators and z", ".npz or .png", data=True)
    interpolate = on_run("interpolate", "go from one example to another", ".png, .gif, .webp, .npy")
    for end in "ab":
        interpolate.add_argument(end, metavar=end.upper(), nargs="?", help="(default: at random)")
    interpolate.add_argument("--frames", metavar="N", type=int, default=argparse.SUPPRESS)

    for command in (sample, evaluate, translate, project, interpolate):
        command.add_argument("--seed", metavar="S", type=int, default=0)
    for command in (sample, project, interpolate):
        command.add_argument("--generator", metavar="I", type=int, help="only this one, from 0")
    for command in (project, interpolate):
        command.add_argument(
            "--steps", metavar="N", type=int, default=argparse.SUPPRESS, help="of the search for z"
        )

    compare = commands.add_parser("compare", help="set runs side by side on one page")
    compare.add_argument("runs", metavar="RUN", nargs="+")
    compare.add_argument("--out", metavar="FILE", default="comparison.html")
    return parser
