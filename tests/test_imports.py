"""The layers in pyproject.toml order the folders. Within them too, no module may lead back to itself."""

from graphlib import TopologicalSorter

import grimp


def test_there_are_no_import_cycles():
    graph = grimp.build_graph("rjmcmc", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "rjmcmc.records" in imports["rjmcmc.models.space"]
    TopologicalSorter(imports).prepare()  # which raises an error that lists any cycle
