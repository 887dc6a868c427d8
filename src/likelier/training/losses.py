"""The loss of a question, for either head."""

import torch


def question_losses(
    logits: torch.Tensor, targets: torch.Tensor, ordinal: torch.Tensor | float = 0.0
) -> torch.Tensor:
    """Soft cross-entropy for each row, plus `ordinal` times the squared earth mover's distance.

    That distance is the ranked probability score: it charges more for a far level than a near one
    and, being a proper score, does not disturb calibration. Absent options have a logit of -inf.
    A row whose target is all zeros has no label, and no loss.
    """
    logs = logits.float().log_softmax(1)
    losses = -(targets * logs.masked_fill(targets == 0, 0)).sum(1)
    if isinstance(ordinal, float) and not ordinal:
        return losses
    gaps = (logs.exp() * targets.sum(1, keepdim=True) - targets).cumsum(1)
    return losses + ordinal * gaps.square().sum(1)
