"""Does what APEL's hosts do with an outgoing folder. It runs in APEL's own Python environment.

SSM's sender takes the messages as another user and signs them. With no broker, they go straight to SSM's
receiver, which checks them. APEL's loader and summariser then run as they are, on the driver PyMySQL.
"""

import os
import runpy
import sys
from pathlib import Path

import pymysql
import pymysql.cursors

pymysql.install_as_MySQLdb()
sys.modules["MySQLdb.cursors"] = pymysql.cursors

from apel.db.loader import Loader  # noqa: E402
from ssm import crypto  # noqa: E402
from ssm.ssm2 import Ssm2  # noqa: E402


class Broker:
    def __init__(self, sender, receiver):
        self._sender, self._receiver = sender, receiver

    def send(self, destination, body, headers):
        self._receiver.on_message(headers, body)
        self._sender.on_receipt({"receipt-id": headers["receipt"]}, "")


def main(source, folder, layout, port, user):
    certificate, key, name = f"{folder.parent}/ca/host.pem", f"{folder.parent}/key.pem", folder.name
    os.setgroups([])
    os.setegid(user)
    os.seteuid(user)
    receiver = Ssm2([], str(folder), certificate, key, listen="apel", capath=str(folder.parent / "ca"))
    receiver.set_dns([crypto.get_certificate_subject(Path(certificate).read_text())])
    sender = Ssm2([], str(folder / "outgoing"), certificate, key, dest="apel", path_type=layout)
    sender._conn, sender.connected = Broker(sender, receiver), True
    sender.send_all()
    os.seteuid(0)

    Loader(str(folder), False, "mysql", "127.0.0.1", port, name, "root", "", None).load_all_msgs()
    if errors := [path.read_text() for path in folder.glob("reject/*/*/error")]:
        sys.exit(f"APEL refused a message: {errors}")
    settings = folder / "apel.cfg"
    settings.write_text(
        f"[db]\nbackend=mysql\nhostname=127.0.0.1\nport={port}\nname={name}\nusername=root\npassword=\n"
        f"[summariser]\npidfile={folder}/pid\n[logging]\nlogfile={folder}/log\nlevel=INFO\nconsole=false\n"
    )
    runpy.run_path(f"{source}/bin/summariser.py")["runprocess"](settings, settings)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3], *map(int, sys.argv[4:]))
