#!/usr/bin/env python3
"""Plots a true field beside the one that an example of an inverse problem recovered."""

import argparse
from pathlib import Path

import numpy as np
import scipy.io
from matplotlib.figure import Figure
from numpy.typing import NDArray


def read_field(path: Path) -> NDArray[np.float64]:
    try:
        return np.asarray(scipy.io.mmread(path), dtype=np.float64)
    except (OSError, ValueError) as error:
        raise SystemExit(f"plot_fields: cannot read {path}: {error}") from error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with true.mtx and recovered.mtx")
    parser.add_argument("--out", type=Path, help="default: FOLDER/fields.png")
    parser.add_argument("--label", default="diffusion coefficient", help="default: %(default)s")
    arguments = parser.parse_args()

    fields = {name: read_field(arguments.folder / f"{name}.mtx") for name in ("true", "recovered")}
    low, high = fields["true"].min(), fields["true"].max()
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    for place, (name, field) in enumerate(fields.items(), start=1):
        axes = figure.add_subplot(1, 2, place, title=name)
        image = axes.imshow(field, origin="lower", extent=(0, 1, 0, 1), vmin=low, vmax=high)
    figure.colorbar(image, ax=figure.axes, label=arguments.label)

    out = arguments.out or arguments.folder / "fields.png"
    try:
        figure.savefig(out, dpi=90)
    except (OSError, ValueError) as error:
        raise SystemExit(f"plot_fields: cannot write {out}: {error}") from error
    print(f"saved {out}")


if __name__ == "__main__":
    main()
