"""Compares a model on GPUs with the same model on the CPU, and reads plans."""

import graphs


def named(text, **weights):
    """A model in which each node is called after its first output."""

    def name_nodes(graph):
        for node in graph.node:
            node.name = node.output[0]
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    name_nodes(attribute.g)

    model = graphs.parse(text, **weights)
    name_nodes(model.graph)
    return model


def check(model, device, *runs, tolerance=graphs.TOLERANCE, **options):
    """Asserts that each run's feeds give what they give on the CPU. Returns the model on the device."""
    on_cpu = graphs.load(model, threads=1, jit=False)
    loaded = graphs.load(model, device=device, threads=1, jit=False, **options)
    for feeds in runs:
        graphs.assert_same_outputs(loaded.run(feeds), on_cpu.run(feeds), tolerance)
    return loaded


def crossings(plan):
    return [(transfer["name"], transfer["from"], transfer["to"]) for transfer in plan["transfers"]]


def devices_of(plan, node):
    """Where the kernels that hold a node run."""
    return {kernel["device"] for kernel in plan["kernels"] if node in kernel["nodes"]}


def assert_only_ports_cross(plan, model, device):
    expected = [(port.name, "cpu", device) for port in model.inputs]
    expected += [(port.name, device, "cpu") for port in model.outputs]
    assert sorted(crossings(plan)) == sorted(expected)
    assert {kernel["device"] for kernel in plan["kernels"]} == {device}
