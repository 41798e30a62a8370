"""Making jobs wait that do not fit in their project's hours, and lowering or blocking projects."""
