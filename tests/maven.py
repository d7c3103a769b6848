"""Jars from Maven Central, fetched on first use."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>test</groupId><artifactId>jars</artifactId><version>1</version><dependencies>{}</dependencies></project>"""
PARTS = "groupId", "artifactId", "version", "classifier"
EXCLUSION = "<exclusion><groupId>{}</groupId><artifactId>*</artifactId></exclusion>"


def _dependency(artifact, without):
    parts = "".join(f"<{tag}>{text}</{tag}>" for tag, text in zip(PARTS, artifact.split(":"), strict=False))
    return f"<dependency>{parts}<exclusions>{''.join(map(EXCLUSION.format, without))}</exclusions></dependency>"


def jars(name, *artifacts, without=()):
    """The folder that holds the artifacts, each "group:artifact:version[:classifier]", and all that they need.

    `without` names groups to leave out.
    """
    cache = Path.home() / ".cache" / "bothways" / name
    for tool in ["java"] if cache.exists() else ["java", "mvn"]:
        if not shutil.which(tool):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} needs `{tool}` on the PATH")
    if not cache.exists():
        cache.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache.parent) as work:
            dependencies = "".join(_dependency(artifact, without) for artifact in artifacts)
            Path(work, "pom.xml").write_text(POM.format(dependencies))
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=libs"]
            subprocess.run(["mvn", "-q", "-B", *goal], cwd=work, check=True)
            with contextlib.suppress(OSError):  # another test run may have got there first
                Path(work, "libs").rename(cache)
    return cache
