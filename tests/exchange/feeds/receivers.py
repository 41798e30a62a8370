"""What APEL, GRACC and AUDITOR do with a record. `make lab-grids` runs the real APEL and AUDITOR."""

import json
import re
from collections import Counter
from urllib.parse import parse_qs

from tests.exchange.feeds.scenes import apel_records

ROW = ("Site", "SubmitHost", "GlobalUserName", "VO", "Processors", "NodeCount", "ServiceLevel")


class Apel:
    """A job replaces the one with its id and end. Summary rows are replaced, and never deleted."""

    def __init__(self, folder):
        self.folder, self.jobs, self._sent_rows, self._rows = folder, {}, {}, {}
        folder.mkdir()

    def totals(self):
        """Loads and summarises. Returns jobs, elapsed, scored and CPU seconds by VO."""
        for path in sorted(self.folder.glob("*/*")):
            for record in apel_records(path.read_text()):
                if "LocalJobId" in record:
                    assert int(record["CpuDuration"]) < 2**31
                    self.jobs[record["LocalJobId"], record["EndTime"]] = record
                else:
                    self._sent_rows[tuple(map(record.get, ROW))] = [record]
            path.unlink()
        groups = {}
        for record in self.jobs.values():
            groups.setdefault(tuple(map(record.get, ROW)), []).append(record)
        self._rows |= groups | self._sent_rows
        totals = Counter()
        for record in (record for records in self._rows.values() for record in records):
            totals[record["VO"], "jobs"] += int(record.get("NumberOfJobs", 1))
            totals[record["VO"], "wall"] += int(record["WallDuration"])
            totals[record["VO"], "scored"] += int(record["WallDuration"]) * float(record["ServiceLevel"])
            totals[record["VO"], "cpu"] += int(record["CpuDuration"])
        return +totals


class Gracc:
    """A record is known by all that it says, except its record id, its people and its site."""

    def __init__(self):
        self.records, self.answer = {}, "OK"

    def __call__(self, path, body):
        for record in parse_qs(body.decode())["arg1"][0].splitlines()[1:-1]:
            unhashed = "RecordIdentity|LocalUserId|CommonName|VOName|ReportableVOName|SiteName"
            self.records[re.sub(f"<({unhashed})[ >][^<]*(</\\1>)?", "", record)] = record
        return 200, self.answer

    def values(self, name):
        return sorted(re.search(f"<{name}>(.*?)<", record)[1] for record in self.records.values())

    def projects(self):
        return self.values("ProjectName")

    def delete(self, record_id):
        self.records = {key: record for key, record in self.records.items() if f">{record_id}<" not in record}


class Auditor:
    """An id is taken once."""

    def __init__(self):
        self.records = {}

    def __call__(self, path, body):
        records = json.loads(body) if path == "/records" else [json.loads(body)]
        if any(record["record_id"] in self.records for record in records):
            return 500, "RECORD_EXISTS"
        self.records |= {record["record_id"]: record for record in records}
        return 200, ""

    def projects(self):
        return sorted(record["meta"]["group_id"][0] for record in self.records.values())

    def delete(self, record_id):
        del self.records[record_id]
