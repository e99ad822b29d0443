"""A throwaway cluster that listens on a private socket only."""

import contextlib
import subprocess
from collections.abc import Iterator, Mapping

from .cleanup import afterwards
from .connection import Connection
from .installation import Installation, unprivileged


class Cluster:
    def __init__(self, installation: Installation) -> None:
        self.installation = installation
        self.directory = installation.directory("cluster")
        self.data = self.directory / "data"
        self.log = self.directory / "server.log"
        self.environment = installation.environment() | {
            "PGHOST": str(self.directory),
            "PGUSER": "postgres",
            "PGDATABASE": "postgres",
            "PGDATA": str(self.data),
        }

    def run(self, *command: str) -> str:
        """Runs a program against the cluster as the server's user, and returns its output."""
        return subprocess.check_output(
            unprivileged(list(command)), env=self.environment, cwd=self.directory, text=True
        )

    def connect(self) -> Connection:
        return Connection(f"host='{self.directory}' port=5432 user=postgres dbname=postgres")

    def restart(self, mode: str = "fast") -> None:
        self.run("pg_ctl", "restart", "-m", mode, "-t", "600", "-l", str(self.log))


@contextlib.contextmanager
def running_cluster(installation: Installation, settings: Mapping[str, str]) -> Iterator[Cluster]:
    """A cluster with these settings, and the extension created in its postgres database."""
    cluster = Cluster(installation)
    cluster.run("initdb", "--no-sync", "-A", "trust", "-U", "postgres", "-E", "UTF8")
    # Only the server's user, and root, can reach the socket.
    local = {
        "listen_addresses": "",
        "unix_socket_directories": str(cluster.directory),
        "unix_socket_permissions": "0700",
    }
    with open(cluster.data / "postgresql.conf", "a", encoding="utf-8") as conf:
        conf.writelines(f"{name} = '{value}'\n" for name, value in {**local, **settings}.items())
    with afterwards(unprivileged(["pg_ctl", "stop", "-m", "immediate"]), cluster.environment):
        cluster.run("pg_ctl", "start", "-l", str(cluster.log))
        with cluster.connect() as connection:
            connection.rows("CREATE EXTENSION gpu_index")
        yield cluster
