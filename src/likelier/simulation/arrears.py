"""Simulated customers in arrears, whose true chance of responding to each treatment is known."""

import math
from typing import Any

from likelier.simulation.customer import Customer

TREATMENTS = ("settlement", "payment_plan", "soft_touch", "no_offer")

# Why a payment was missed: how common that is, each treatment's log odds, and what might be said.
_CAUSES = {
    "late wages": (
        0.2,
        (-0.6, -0.3, 0.6, 1.2),
        ("Wages are late this month.", "Will pay on Friday."),
    ),
    "forgot": (0.3, (-1.0, -0.6, 1.4, -0.8), ("Did not see the bill.", "Has changed banks.")),
    "less income": (0.3, (-0.4, 1.2, -1.2, -1.8), ("Hours were cut.", "Can pay a little monthly.")),
    "no income": (
        0.2,
        (0.7, -1.0, -2.2, -2.8),
        ("Lost their job.", "Family could lend a lump sum."),
    ),
}
_PLAIN = ("Reached by phone.", "Replied to a text.", "Wrote in through the app.")


def story(customer: Customer) -> dict[str, Any]:
    """Both kinds of label: a band for every treatment, and a log of the one that was tried."""
    random = customer.random
    cause = random.choices(list(_CAUSES), [common for common, _, _ in _CAUSES.values()])[0]
    missed = random.randint(*{"less income": (1, 3), "no income": (2, 4)}.get(cause, (1, 2)))
    balance = round(customer.about(20 + 12 * missed), 2)
    _months(customer, cause if customer.chance(0.85) else random.choice(list(_CAUSES)), missed)

    willing = random.gauss(0, 0.5) - 0.25 * (missed - 2)
    chances = [1 / (1 + math.exp(-odds - willing)) for odds in _CAUSES[cause][1]]
    # The old policy leans towards settling long arrears, so the log is not a fair sample.
    leanings = [missed, 2, 5 - missed, 1.5]
    (given,) = random.choices(range(len(TREATMENTS)), leanings)
    others = [note for other, (_, _, notes) in _CAUSES.items() if other != cause for note in notes]
    return {
        "note": customer.say(_CAUSES[cause][2], others, _PLAIN),
        "balance": balance,
        **{t: _band(p + random.gauss(0, 0.08)) for t, p in zip(TREATMENTS, chances, strict=True)},
        "treatment": TREATMENTS[given],
        "propensity": round(leanings[given] / sum(leanings), 6),
        "responded": int(customer.chance(chances[given])),
        **{f"true_p_{t}": round(p, 6) for t, p in zip(TREATMENTS, chances, strict=True)},
    }


def _months(customer: Customer, cause: str, missed: int) -> None:
    random = customer.random
    customer.spend_as_usual(until=random.uniform(0, 18) if cause == "no income" else 0)
    wage, instalment, payday = customer.about(70), customer.about(6), random.uniform(1, 20)
    for month in range(4):
        ago, behind = payday + 30 * month, month < missed
        share = {"less income": 0.6, "no income": 0}.get(cause, 1) if behind else 1
        if share and not (cause == "late wages" and month == 0):
            customer.record(ago, -wage * share * random.uniform(0.9, 1.1), "Wages", "income")
        if not behind:
            customer.record(ago - 1, instalment, "Loan instalment", "repayment")
            continue
        if cause == "less income" and customer.chance(0.6):
            customer.record(
                ago - 1, instalment * random.uniform(0.2, 0.6), "Part payment", "repayment"
            )
        elif cause != "forgot":
            customer.record(ago - 1, instalment, "Loan instalment", "repayment", status="declined")
        customer.record(ago - 1, 12, "Late fee", "fee")


def _band(chance: float) -> str:
    return (
        "likely_respond" if chance > 0.55 else "ambiguous" if chance > 0.3 else "unlikely_respond"
    )
