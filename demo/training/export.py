import onnx
import torch

from worlds import POLICIES


def export_onnx(
    module: torch.nn.Module,
    name: str,
    inputs: dict[str, torch.Tensor],
    outputs: list[str],
    metadata: dict[str, str],
    unbatched: tuple[str, ...] = (),
) -> None:
    """Writes a policy with a free batch axis."""
    path = str(POLICIES / name)
    axes = {key: {0: "batch"} for key in [*inputs, *outputs] if key not in unbatched}
    torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=axes,
        dynamo=False,
    )
    model = onnx.load(path)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
