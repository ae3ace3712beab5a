"""The graph backend can train on a GPU. TensorFlow lists its GPU kernels even where there is no GPU."""

import pytest
from models import ALL_FEATURES, TEXTS, build_random_model

from zhner.app.model_utils import Trainer
from zhner.graph import tf

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this TensorFlow has no GPU kernels"),
]


def iterate_nodes(graph_def):
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def accepts_node(kernel, node):
    """Whether a kernel is registered for the types that the node has."""
    return all(
        {node.attr[rule.name].type, *node.attr[rule.name].list.type} - {0} <= set(rule.allowed_values.list.type)
        for rule in kernel.constraint
    )


def is_cpu_only(node):
    """Whether the node is assigned to the CPU, writes a checkpoint, or is a string constant."""
    is_text = node.op == "Const" and node.attr["dtype"].type == tf.string.as_datatype_enum
    return "CPU" in node.device.upper() or node.op == "SaveV2" or is_text


def find_ops_without_gpu_kernel(model, backend):
    """The ops of the whole training graph that have no GPU kernel, apart from CPU-only ones."""
    # Imported after zhner.graph, whose environment variables must precede TensorFlow's import in the whole test run.
    from tensorflow.python.framework.kernels import get_registered_kernels_for_op

    trainer = Trainer(model, backend, False, 1)
    with trainer.session as session:
        graph_def = session.graph.as_graph_def()
    unplaced = [node for node in iterate_nodes(graph_def) if not is_cpu_only(node)]
    assert {"MatMul", "Tanh", "TanhGrad"} <= {node.op for node in unplaced}
    kernels = {op: get_registered_kernels_for_op(op).kernel for op in {node.op for node in unplaced}}
    return {
        node.op
        for node in unplaced
        if not any(
            kernel.device_type in ("GPU", "DEFAULT") and accepts_node(kernel, node) for kernel in kernels[node.op]
        )
    }


@pytest.mark.parametrize(
    "settings",
    [
        ALL_FEATURES | {"optimizer": "adam", "lazy_updates": True},
        {"optimizer": "adagrad", "lazy_updates": False, "mask_transitions": False},
        {"optimizer": "sgd", "arch": "bilstm_softmax"},
    ],
    ids=lambda settings: settings["optimizer"],
)
def test_every_op_of_the_graph_backend_has_a_gpu_kernel(settings):
    large_table = "".join(map(chr, range(0x4E00, 0x4E00 + 2000)))
    assert find_ops_without_gpu_kernel(build_random_model(texts=[*TEXTS, large_table], **settings), "graph") == set()


def test_the_check_finds_the_fused_backends_python_ops():
    assert "PyFunc" in find_ops_without_gpu_kernel(build_random_model(), "fused")
