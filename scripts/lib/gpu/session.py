"""What the steps share: the unpacked bundle, its environment and the results' folder."""

import argparse
import os
from pathlib import Path

from bundle_format import (
    CHECKOUT,
    EXAMPLES_VARIABLE,
    SOURCE_VARIABLE,
    BundleError,
    read_archive,
)
from results_folder import ResultsFolder
from shared_libraries import add_folder, resolve


class Session:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder
        self.manifest = read_archive(options.bundle, folder)
        self.manifest.check_architecture(options.arch)
        self.on_host = self.manifest.architecture == "host"
        self.results = ResultsFolder(options.out, self.manifest.identity)
        self.data = folder / "data"

        (folder / "tmp").mkdir()  # for what a stopped program leaves
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GTEST_") and name != "SPADIX_UPDATE_DOCS"
        }
        self.environment |= {
            SOURCE_VARIABLE: str(CHECKOUT),
            EXAMPLES_VARIABLE: str(folder / "examples"),
            "SPADIX_DATA_DIR": str(self.data),
            "TMPDIR": str(folder / "tmp"),
        }
        if self.data.exists():
            self.environment["SPADIX_REQUIRE_DATA"] = "1"
        add_folder(folder / "lib", self.environment, first=True)

    def program(self, name: str) -> str:
        """Its path, once the environment leads to its libraries."""
        if missing := resolve(self.folder / name, self.environment):
            raise BundleError(
                f"{name} needs {', '.join(missing)}, which this machine lacks. libcuda comes with "
                "NVIDIA's driver; for another library, add its folder to LD_LIBRARY_PATH; for a "
                "version of GLIBC, make the bundle on an older Linux"
            )
        return str(self.folder / name)
