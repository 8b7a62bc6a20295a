"""How rows relate: ids, copies, groups and splits."""
