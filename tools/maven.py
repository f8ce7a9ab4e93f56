"""Builds the Java programs in tools/, with their dependencies, into the cache."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tools.cache import TOOLS, cached


@dataclass(frozen=True)
class JavaProgram:
    """A Maven project whose parent is tools/pom.xml."""

    project: Path
    main_class: str

    def build(self) -> Path:
        pom = self.project / "pom.xml"

        def run_maven(output: Path) -> None:
            goals = ["compile", "dependency:copy-dependencies"]
            command = ["mvn", "-B", "-q", "-f", str(pom), f"-Doutput={output}", *goals]
            subprocess.run(command, check=True, stdout=sys.stderr)

        inputs = [TOOLS / "pom.xml", pom, *self.project.rglob("*.java")]
        return cached(self.project.name, inputs, run_maven)

    def command(self, *jvm_options: str) -> list[str]:
        built = self.build()
        classpath = f"{built}/classes:{built}/dependency/*"
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        return ["java", quiet, *jvm_options, "-cp", classpath, self.main_class]

    def version_of(self, artifact: str) -> str:
        (jar,) = self.build().glob(f"dependency/{artifact}-[0-9]*.jar")
        return jar.stem.removeprefix(f"{artifact}-")
