"""What an ONNX graph says of itself: its classes, the levels that it knows, and whether it reads other files."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

LEVELS = ("cats_strings", "keys_strings")  # of OneHotEncoder and CategoryMapper, and of LabelEncoder
CLASSES = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")


def reads_other_files(message: Any) -> bool:
    """Return whether any tensor, however deep in the model, is held outside the file."""
    if type(message).__name__ == "TensorProto":
        return bool(message.external_data or message.data_location)
    return any(map(reads_other_files, _parts(message)))


def _parts(message: Any) -> Iterator[Any]:
    for field, value in message.ListFields():
        if field.message_type:
            yield from [value] if hasattr(value, "ListFields") else value


def classes_of(graph: Any) -> list[Any]:
    """Return the labels of the last step that has any. A graph that names none is taken to have 0 and 1."""
    labelled = (labels for node in reversed(graph.node) if (labels := _listed(node, CLASSES)))
    return next(labelled, None) or _looked_up_labels(graph) or [0, 1]


def _looked_up_labels(graph: Any) -> list[Any]:
    """Some converters pick the label from a constant, by the position of the largest probability."""
    constants = {each.name: each for each in graph.initializer}
    for node in reversed(graph.node):
        if node.op_type == "ArrayFeatureExtractor" and node.input[0] in constants:
            labels = constants[node.input[0]]
            return [each.decode() for each in labels.string_data] or [*labels.int32_data, *labels.int64_data]
    return []


def levels_of(graph: Any, name: str) -> list[str]:
    """Return the texts that the first encoders after an input know."""
    readers = defaultdict(list)
    for node in graph.node:
        for tensor in node.input:
            readers[tensor].append(node)
    levels: list[str] = []
    reached = {name}
    waiting = [name]
    while waiting:
        for node in readers[waiting.pop()]:
            if known := _listed(node, LEVELS):
                levels += known
            else:
                waiting += [tensor for tensor in node.output if tensor not in reached]
                reached.update(node.output)
    return list(dict.fromkeys(levels))


def _listed(node: Any, names: tuple[str, ...]) -> list[Any]:
    lists = (
        [text.decode() for text in each.strings] or list(each.ints) for each in node.attribute if each.name in names
    )
    return next(filter(None, lists), [])
