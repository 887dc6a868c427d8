"""Simulated fraud alerts: card testing, takeovers, scams, and travel that was wrongly declined."""

from typing import Any

from likelier.simulation.customer import HOUR, Customer

STAGES = ("pre_attack", "probing", "monetization", "exfiltration")
_NOTES = {
    "victim_fraud": (
        "Customer still has the card but does not know these shops.",
        "Card was used at a cash machine that looked tampered with.",
        "Customer typed the card number into a site that then vanished.",
    ),
    "account_takeover": (
        "Customer is locked out of the app.",
        "Phone lost signal after a SIM change nobody asked for.",
        "Got a password reset message without asking for one.",
    ),
    "scam_redirected": (
        "A caller from the bank told them to move money to a safe account.",
        "Customer is paying into an investment a new friend suggested.",
        "Customer was told to keep the payments secret.",
    ),
    "declined_legit": (
        "Customer is on holiday and the card keeps failing.",
        "Customer says every payment is their own.",
        "Travelling for work, and cannot pay the hotel.",
    ),
}
_PLAIN = ("Alert raised by the rules.", "Customer called the help line.", "Case opened in chat.")


def story(customer: Customer) -> dict[str, Any]:
    random = customer.random
    customer.spend_as_usual()
    kind = random.choices(list(_NOTES), [0.27, 0.2, 0.18, 0.35])[0]
    if kind == "declined_legit":
        stage = "dormant"
        _travel(customer)
    else:
        reached = random.randrange(len(STAGES))
        over = customer.chance(0.15)
        stage = "dormant" if over else STAGES[reached]
        ended = random.uniform(15, 60) if over else random.expovariate(1.5)
        # Each step is seen some hours after the one before, unless it leaves no trace.
        steps = {
            step: ended + (reached - place) * 8 * HOUR + random.uniform(0, 4) * HOUR
            for place, step in enumerate(STAGES[: reached + 1])
            if customer.chance(0.88)
        }
        _ATTACKS[kind](customer, steps)
    others = [note for other, notes in _NOTES.items() if other != kind for note in notes]
    return {"note": customer.say(_NOTES[kind], others, _PLAIN), "stage": stage, "type": kind}


def _stolen_card(customer: Customer, steps: dict[str, float]) -> None:
    random, device, country = customer.random, customer.new_device(), customer.abroad()
    if ago := steps.get("pre_attack"):
        customer.buy(ago, customer.new_shop("retail"), 0, device=device, country=country)
    if ago := steps.get("probing"):
        customer.test_card(ago, random.randint(2, 6), device, country)
    if ago := steps.get("monetization"):
        for n in range(random.randint(1, 4)):
            shop = customer.new_shop("electronics", "gift cards")
            customer.buy(
                ago + n * HOUR / 2, shop, customer.about(9), device=device, country=country
            )
    if ago := steps.get("exfiltration"):
        for n in range(random.randint(1, 3)):
            where = {"channel": "cash machine", "country": country, "device": None}
            customer.record(ago + n * HOUR / 6, 100 * random.randint(2, 5), "Cash", "cash", **where)


def _takeover(customer: Customer, steps: dict[str, float]) -> None:
    device, payee = customer.new_device(), customer.new_payee()
    thief = {
        "device": device,
        "country": customer.abroad() if customer.chance(0.5) else customer.home,
    }
    if ago := steps.get("pre_attack"):
        customer.sign_in(ago, **thief)
    if ago := steps.get("probing"):
        customer.record(ago + HOUR / 4, 0, "Contact details changed", "account", **thief)
        customer.transfer(ago, customer.random.uniform(1, 10), payee, **thief)
    if ago := steps.get("monetization"):
        customer.buy(
            ago, customer.new_shop("electronics", "gift cards"), customer.about(12), **thief
        )
    if ago := steps.get("exfiltration"):
        for n in range(customer.random.randint(1, 3)):
            customer.transfer(ago + n * HOUR / 3, customer.about(40), payee, **thief)


def _scam(customer: Customer, steps: dict[str, float]) -> None:
    """The customer does it all, on their own device."""
    payee = customer.new_payee()
    if ago := steps.get("pre_attack"):
        customer.record(ago, 0, "New payee added", "account")
    for step, baskets in (("probing", 1), ("monetization", 12), ("exfiltration", 60)):
        if ago := steps.get(step):
            customer.transfer(ago, customer.about(baskets), payee)


def _travel(customer: Customer) -> None:
    random, country = customer.random, customer.abroad()
    if customer.chance(0.7):
        customer.buy(random.uniform(8, 50), customer.new_shop("travel"), device=customer.device)
    for _ in range(random.randint(0, 5)):
        shop = customer.new_shop("dining", "transport", "retail")
        customer.buy(random.uniform(0.3, 4), shop, country=country)
    for _ in range(random.randint(1, 3)):
        shop = customer.new_shop("travel", "dining", "electronics")
        customer.buy(random.uniform(0, 0.3), shop, country=country, status="declined")


_ATTACKS = {"victim_fraud": _stolen_card, "account_takeover": _takeover, "scam_redirected": _scam}
