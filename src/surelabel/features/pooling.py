"""How a pretrained model's outputs become one vector for each input. Saved models depend on these as they are."""

from typing import Any

MOST_TOKENS = 256
LARGE = 5_000_000  # weights: a smaller model gains nothing from bfloat16


def own_text(model: Any, _: Any, texts: list[str]) -> Any:
    """By sentence-transformers, with the prompt that the model has for classification, or else its default."""
    import torch

    prompt = next((name for name in model.prompts if name.casefold() == "classification"), None)
    native = model.device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()  # twice as fast
    with torch.autocast("cpu", torch.bfloat16, enabled=native and sum(map(torch.numel, model.parameters())) > LARGE):
        return model.encode(texts, prompt_name=prompt, convert_to_tensor=True, show_progress_bar=False)


def own_image(model: Any, prepare: Any, images: list[Any]) -> Any:
    """The family's pooled output. Failing that, its class token, or else the mean over the patches."""
    inputs = prepare(images=images, return_tensors="pt").to(model.device)
    if hasattr(model, "get_image_features"):  # CLIP and SigLIP, which have a text tower too
        output = model.get_image_features(**inputs)
        return getattr(output, "pooler_output", output)
    if hasattr(model.config, "mask_ratio"):  # ViT-MAE hides patches at random, also outside training
        model.config.mask_ratio = 0.0
    output = model(**inputs)
    untrained = hasattr(getattr(model, "pooler", None), "dense")  # ViT's, which its checkpoints mostly lack
    if getattr(output, "pooler_output", None) is not None and not untrained:
        return output.pooler_output.flatten(1)
    states = output.last_hidden_state
    if states.ndim == 4:
        return states.mean(dim=(2, 3))
    return states[:, 0] if any("cls_token" in name for name, _ in model.named_parameters()) else states.mean(dim=1)


def plain_text(model: Any, prepare: Any, texts: list[str]) -> Any:
    """The mean over the tokens."""
    length = min(MOST_TOKENS, prepare.model_max_length)
    tokens = prepare(texts, padding=True, truncation=True, max_length=length, return_tensors="pt")
    body = model.get_encoder() if model.config.is_encoder_decoder else model
    states, mask = body(**tokens.to(model.device))[0], tokens["attention_mask"][..., None]
    return (states * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)


def plain_image(model: Any, prepare: Any, images: list[Any]) -> Any:
    """The pooled output if no layer makes it, or of a convolutional network; else the first token."""
    output = model(**prepare(images=images, return_tensors="pt").to(model.device))
    pooled = hasattr(output, "pooler_output") and getattr(model, "pooler", None) is None
    return (
        output.pooler_output.flatten(1)
        if pooled or output.last_hidden_state.ndim == 4
        else output.last_hidden_state[:, 0]
    )


RULES = {
    ("text", "own"): own_text,
    ("image", "own"): own_image,
    ("text", "plain"): plain_text,
    ("image", "plain"): plain_image,
}
