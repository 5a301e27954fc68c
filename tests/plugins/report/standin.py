"""A stand-in for the results server, with the rules of its source and of its database's columns."""

import json
from datetime import datetime

METADATA = ("client_serial", "hostname", "local_username", "mtt_client_version", "phase", "platform_name", "trial")
EVERY = ("start_timestamp", "result_message", "test_result", "exit_value")
COMPILER = ("compiler_name", "compiler_version")
REQUIRED = {
    "mpi_install": (
        "platform_hardware",
        "platform_type",
        "os_name",
        "os_version",
        "mpi_name",
        "mpi_version",
        *COMPILER,
    ),
    "test_build": ("suite_name", *COMPILER),
    "test_run": ("test_name", "np", "command"),
}
PARENTS = {"test_build": "mpi_install", "test_run": "test_build"}
WIDTHS = {"local_username": 16, "mtt_client_version": 16, "suite_name": 32, "network": 32, "test_name": 64}
API = "/submit/cpy/api"


class ResultsServer:
    """Unlike the real one it stores a row again if it is sent again, so that a test can see that."""

    def __init__(self, site):
        self.site, self.url, self.rows, self.serials = site, site.url + API, [], 0
        self.objection = lambda row: None
        site.login = "ann:s3cret"
        site.pages |= {f"{API}/serial": self._serial, f"{API}/submit": self._submit}

    def of(self, phase):
        return [row for row in self.rows if row["table"] == phase]

    def parent(self, row):
        return self.rows[row[f"{PARENTS[row['table']]}_id"] - 1]

    def _serial(self, handler):
        assert self._body(handler) == {"serial": "serial"}
        self.serials += 1
        handler.answer(200, json.dumps({"status": 0, "client_serial": self.serials}).encode())

    def _submit(self, handler):
        body, ids = self._body(handler), []
        phase = body["metadata"]["phase"].lower().replace(" ", "_")
        for entry in body["data"]:
            row = {**entry, **body["metadata"], "table": phase}
            missing = [name for name in (*METADATA, *EVERY, *REQUIRED[phase]) if row.get(name) is None]
            if refusal := (f"No field '{missing[0]}'" if missing else self.objection(row)):
                return handler.answer(200, json.dumps({"status": -1, "status_message": refusal}).encode())
            if self._breaks_the_database(row):
                return handler.answer(500, b"")
            self.rows.append(row)
            ids.append({f"{phase}_id": len(self.rows)})
        handler.answer(200, json.dumps({"status": 0, "submit_id": 1, "ids": ids}).encode())

    def _breaks_the_database(self, row):
        datetime.fromisoformat(row["start_timestamp"])
        return (
            any("\0" in value for value in row.values() if isinstance(value, str))
            or any(len(row.get(name, "")) > width for name, width in WIDTHS.items())
            or (row["table"] in PARENTS and self.parent(row)["table"] != PARENTS[row["table"]])
        )

    def _body(self, handler):
        assert (handler.command, handler.headers["Content-Type"]) == ("POST", "application/json")
        return json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
