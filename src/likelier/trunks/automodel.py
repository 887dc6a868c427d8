"""Loading a model through transformers: quietly, from safetensors, and with no remote code."""

from pathlib import Path
from typing import Any

import transformers
from safetensors import SafetensorError

from likelier.engine.hardware import Hardware
from likelier.errors import LikelierError


def load_automodel(kind: str, folder: Path, hardware: Hardware, **options: Any) -> Any:
    """`kind` names a transformers class, such as "AutoModel". The model is in evaluation mode."""
    logging = transformers.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model, report = getattr(transformers, kind).from_pretrained(
            folder,
            dtype=hardware.dtype,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            **options,
        )
    except (ValueError, OSError, RuntimeError, SafetensorError) as error:
        reason = str(error).splitlines()[0]
        raise LikelierError(f"Cannot load the model in {folder}: {reason}") from None
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
    # Transformers fills missing weights with noise. A pooler is never used here.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise LikelierError(f"The model in {folder} lacks '{missing[0]}'. Name a complete model.")
    return model.to(hardware.device).eval()
