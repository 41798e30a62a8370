"""The one import rule that import-linter has no contract for. `pyproject.toml` switches it on."""

from importlinter import Contract, ContractCheck, fields, output

SUBJECTS = {"operations", "scheduling", "reports", "bank", "exchange", "people"}
OPEN_FILES = {"service", "rules", "settings"}


def _place(module):
    """Returns the feature that holds a module and its file there, or None outside the features."""
    parts = module.split(".")
    if len(parts) > 3 and parts[0] == "gridtally" and parts[1] in SUBJECTS:
        return ".".join(parts[:3]), parts[3]
    return None


class FeatureImports(Contract):
    """Besides the open files, a command may use another command, and all may use a `shared` feature."""

    shared = fields.SetField(subfield=fields.StringField())

    def check(self, graph, verbose):
        faults = [
            f"{importer} imports {imported}"
            for importer in sorted(graph.modules)
            for imported in sorted(graph.find_modules_directly_imported_by(importer))
            if not self._is_allowed(_place(importer), _place(imported))
        ]
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def _is_allowed(self, importer, imported):
        if not importer or not imported:
            return True
        feature, file = imported
        between_commands = importer[1].endswith("commands") and file.endswith("commands")
        return feature == importer[0] or feature in self.shared or file in OPEN_FILES or between_commands

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(fault, bold=False)
