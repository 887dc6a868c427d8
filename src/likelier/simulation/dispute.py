"""Simulated disputes: of payments that a thief made, and of ones that the customer did."""

from typing import Any

from likelier.simulation.customer import HOUR, Customer

_OWN = (
    "My son sometimes uses my tablet.",
    "I forgot to cancel, and I want the money back.",
    "The shop refused a refund, so I am asking you.",
    "I may have ordered it, but it was not worth the price.",
)
_STOLEN = (
    "My wallet was stolen and I have told the police.",
    "I have never heard of this shop.",
    "I was at home when this was paid abroad.",
    "I blocked the card as soon as I saw the alert.",
)
_PLAIN = ("Please reverse this payment.", "I want to dispute a charge.", "This should not be here.")


def story(customer: Customer) -> dict[str, Any]:
    """The label is an imperfect judge's: the signs of friendly fraud, added up with noise."""
    random = customer.random
    customer.spend_as_usual()
    friendly = customer.chance(0.45)

    def sign(if_friendly: float, otherwise: float) -> bool:
        return customer.chance(if_friendly if friendly else otherwise)

    familiar, own_device, tested = sign(0.7, 0.1), sign(0.85, 0.15), sign(0.03, 0.5)
    earlier_disputes = random.randint(1, 3) * sign(0.45, 0.08)
    ago = random.uniform(1, 12) if customer.chance(0.85) else random.uniform(30, 100)
    device = customer.device if own_device else customer.new_device()
    country = customer.abroad() if sign(0.08, 0.5) else customer.home
    shop = random.choice(customer.favourites) if familiar else customer.new_shop()
    amount = customer.about(2.5 if friendly else 5)
    disputed = customer.buy(ago, shop, amount, device=device, country=country)
    if tested:
        customer.test_card(ago + 2 * HOUR, random.randint(2, 4), device, country)
    for _ in range(earlier_disputes):
        customer.record(random.uniform(15, 110), -customer.about(2), "Chargeback", "chargeback")

    note = customer.say(*((_OWN, _STOLEN) if friendly else (_STOLEN, _OWN)), _PLAIN)
    said = any(line in note for line in _OWN) - any(line in note for line in _STOLEN)
    signs = familiar + own_device - tested - 0.5 * (country != customer.home) - 0.7
    score = signs + 0.4 * earlier_disputes + 1.2 * said + random.gauss(0, 0.6)
    band = "likely" if score > 1.2 else "unlikely" if score < -0.6 else "ambiguous"
    return {"transaction_id": disputed["transaction_id"], "note": note, "dispute": band}
