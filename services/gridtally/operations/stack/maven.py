"""Fetches Apache Kafka's jars with Maven, since only Maven repositories have the broker as a package."""

import hashlib
import os
import ssl
from pathlib import Path

from rich.console import Console

from gridtally_probe import runner
from gridtally_probe.errors import GridtallyError, UnavailableError

KAFKA_VERSION = "4.1.2"
HERE = Path(__file__).parent
PINNED_JARS = HERE / "kafka-jars.sha256"
POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>gridtally</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


def fetch_kafka(target: Path, prefix: Path, console: Console) -> None:
    """Puts the jars in `target`, with the Java and the Maven that were fetched into `prefix`."""
    console.print(f"Fetching Apache Kafka {KAFKA_VERSION} with Maven")
    target.with_name("pom.xml").write_text(POM)
    java_home = prefix / "lib/jvm"
    trust = _trust_store_options(java_home, target.parent)
    options = f"-XX:TieredStopAtLevel=1 {trust} {os.environ.get('MAVEN_OPTS', '')}"
    environment = os.environ | {"JAVA_HOME": str(java_home), "MAVEN_OPTS": options}
    command = [
        *(str(prefix / "bin/mvn"), "--batch-mode", "--quiet", "--strict-checksums", "--update-snapshots"),
        "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies",
        *("-Dmaven.repo.local=repository", f"-DoutputDirectory={target.name}", "-DincludeScope=runtime"),
    ]
    with console.status("Resolving and downloading about 45 MiB of jars"):
        try:
            runner.run(command, environment=environment, folder=target.parent)
        except UnavailableError as error:
            raise UnavailableError(f"Maven cannot fetch Apache Kafka: {error}") from error
    check_jars(target)


def check_jars(folder: Path) -> None:
    pinned = {tuple(line.split()) for line in PINNED_JARS.read_text().splitlines()}
    fetched = {(hashlib.sha256(jar.read_bytes()).hexdigest(), jar.name) for jar in folder.iterdir()}
    if names := sorted({name for _, name in pinned ^ fetched}):
        raise GridtallyError(f"the fetched Kafka differs from the pinned SHA-256 sums in {', '.join(names)}")


def _trust_store_options(java_home: Path, scratch: Path) -> str:
    """Java ignores the host's certificates and SSL_CERT_FILE, so it gets them as a key store."""
    bundle = ssl.get_default_verify_paths().cafile
    if not bundle:
        return ""
    command = [java_home / "bin/java", HERE / "Trust.java", Path(bundle).absolute(), scratch / "trust.jks"]
    try:
        runner.run(command)
    except UnavailableError as error:
        raise GridtallyError(f"{bundle}: Java cannot read these certificates") from error
    return "-Djavax.net.ssl.trustStore=trust.jks -Djavax.net.ssl.trustStorePassword=public"
