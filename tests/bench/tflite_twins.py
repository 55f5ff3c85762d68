"""Writes a TFLite file that LiteRT.js can run for each SavedModel, frozen graph and TFLite file in the subfolders
of FOLDER, for tensorflow.mjs.

Usage: python tflite_twins.py FOLDER TWINS
"""

import json
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.lite.tools import flatbuffer_utils


def converter_of(file: Path) -> Any:
    """A frozen graph needs a case.json whose first step lists its inputs, with their shapes, and its outputs."""
    description = file.parent / "case.json"
    case = json.loads(description.read_text()) if description.exists() else {}
    if file.name == "saved_model.pb":
        loaded = tf.saved_model.load(str(file.parent))
        names = list(loaded.signatures)
        default = next((name for name in ("serving_default", "action") if name in names), names[0])
        signature = loaded.signatures[case.get("options", {}).get("signature", default)]
        # Sizes that the converter does not know would stay unknown all through the graph.
        specs = {
            name: tf.TensorSpec([size or 1 for size in spec.shape], spec.dtype, name)
            for name, spec in signature.structured_input_signature[1].items()
        }
        fixed = tf.function(lambda **inputs: signature(**inputs)).get_concrete_function(**specs)
        return tf.lite.TFLiteConverter.from_concrete_functions([fixed], loaded)
    step = case["steps"][0]
    shapes = {tensor["name"]: tensor["shape"] for tensor in step["inputs"]}
    outputs = [tensor["name"] for tensor in step["outputs"]]
    return tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(str(file), list(shapes), outputs, shapes)


def with_fixed_sizes(content: bytes) -> bytes:
    """LiteRT.js refuses every input of a tensor that has an unknown size. Such sizes become 1."""
    model = flatbuffer_utils.convert_bytearray_to_object(content)
    for subgraph in model.subgraphs:
        for tensor in subgraph.tensors:
            tensor.shapeSignature = None
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


folder, twins = map(Path, sys.argv[1:])
twins.mkdir(parents=True, exist_ok=True)
for file in sorted([*folder.glob("*/*.pb"), *folder.glob("*/*.tflite")]):
    if file.stem in ("fingerprint", "keras_metadata"):
        continue
    try:
        content = file.read_bytes() if file.suffix == ".tflite" else converter_of(file).convert()
        (twins / f"{file.parent.name}.tflite").write_bytes(with_fixed_sizes(content))
    except Exception as error:  # The converter has no common type for what it refuses.
        print(f"{file.parent.name} has no twin: {str(error)[:200]}")
