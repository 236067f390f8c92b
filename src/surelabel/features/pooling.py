"""How a pretrained model's outputs become one vector for each input. Saved models depend on these as they are."""

from typing import Any

MOST_TOKENS = 256
MANY_WEIGHTS = 5_000_000  # a model with fewer gains nothing from bfloat16


def own_text(model: Any, _: Any, texts: list[str]) -> Any:
    """What sentence-transformers gives, with the model's prompt for classification, or else its default one."""
    import torch

    prompt = next((name for name in model.prompts if name.casefold() == "classification"), None)
    with torch.autocast("cpu", torch.bfloat16, enabled=_gains_from_bfloat16(model)):
        return model.encode(texts, prompt_name=prompt, convert_to_tensor=True, show_progress_bar=False)


def _gains_from_bfloat16(model: Any) -> bool:
    """A large model runs twice as fast on a CPU that has instructions for bfloat16."""
    import torch

    cpu_has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    if model.device.type != "cpu" or not cpu_has_bfloat16():
        return False
    return sum(value.numel() for value in model.parameters()) > MANY_WEIGHTS


def own_image(model: Any, prepare: Any, images: list[Any]) -> Any:
    """The family's pooled output. Failing that, its class token, or else the mean over the patches."""
    inputs = prepare(images=images, return_tensors="pt").to(model.device)
    if hasattr(model, "get_image_features"):  # CLIP and SigLIP, which have a text tower too
        output = model.get_image_features(**inputs)
        return getattr(output, "pooler_output", output)
    if hasattr(model.config, "mask_ratio"):  # ViT-MAE hides patches at random, also outside training
        model.config.mask_ratio = 0.0
    output = model(**inputs)
    untrained_pooler = hasattr(getattr(model, "pooler", None), "dense")  # ViT's checkpoints mostly lack this layer
    if getattr(output, "pooler_output", None) is not None and not untrained_pooler:
        return output.pooler_output.flatten(1)
    states = output.last_hidden_state
    if states.ndim == 4:
        return states.mean(dim=(2, 3))
    has_class_token = any("cls_token" in name for name, _ in model.named_parameters())
    return states[:, 0] if has_class_token else states.mean(dim=1)


def plain_text(model: Any, prepare: Any, texts: list[str]) -> Any:
    """The mean over the tokens."""
    length = min(MOST_TOKENS, prepare.model_max_length)
    tokens = prepare(texts, padding=True, truncation=True, max_length=length, return_tensors="pt")
    body = model.get_encoder() if model.config.is_encoder_decoder else model
    tokens = tokens.to(model.device)
    states = body(**tokens)[0]
    mask = tokens["attention_mask"][..., None]
    return (states * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)


def plain_image(model: Any, prepare: Any, images: list[Any]) -> Any:
    """The pooled output if no layer makes it, or of a convolutional network; else the first token."""
    output = model(**prepare(images=images, return_tensors="pt").to(model.device))
    pooled_without_layer = hasattr(output, "pooler_output") and getattr(model, "pooler", None) is None
    if pooled_without_layer or output.last_hidden_state.ndim == 4:
        return output.pooler_output.flatten(1)
    return output.last_hidden_state[:, 0]


RULES = {
    ("text", "own"): own_text,
    ("image", "own"): own_image,
    ("text", "plain"): plain_text,
    ("image", "plain"): plain_image,
}
