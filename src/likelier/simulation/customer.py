"""A simulated customer's habits, and the ordinary spending that every story is set in."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from random import Random
from typing import Any

HISTORY_DAYS = 120
MINUTE, HOUR = 1 / 1440, 1 / 24
COUNTRIES = ("DE", "ES", "FR", "GB", "IT", "NL", "PT", "TH", "TR", "US")

# For each category: how often it is bought, its usual share of a basket, and what shops are called.
CATEGORIES = {
    "groceries": (10, 1.0, ("Market", "Grocer", "Bakery")),
    "dining": (6, 0.6, ("Cafe", "Kitchen", "Pizza")),
    "transport": (5, 0.7, ("Fuel", "Taxi", "Rail")),
    "retail": (4, 1.6, ("Store", "Outfitters", "Books")),
    "digital": (3, 0.3, ("Games", "Stream", "Apps")),
    "travel": (0.5, 6.0, ("Air", "Hotel", "Tours")),
    "electronics": (0.6, 5.0, ("Electronics", "Phones")),
    "gift cards": (0.2, 2.5, ("Vouchers", "Gifts")),
}
_PLACES = ("Alder", "Birch", "Cedar", "Dune", "Elm", "Fern", "Granite", "Harbour", "Ivy", "Juniper")
_STREETS = ("Bay", "Bridge", "Cross", "Gate", "Hill", "Lane", "Park", "Quay")


class Customer:
    """Times are given in days before `as_of`, the moment of the decision."""

    def __init__(self, number: int, random: Random) -> None:
        self.id, self.random = f"C{number:06}", random
        self.as_of = datetime(2025, 1, 1) + timedelta(seconds=random.randrange(365 * 86_400))
        self.home, self.device = random.choice(COUNTRIES[:6]), self.new_device()
        self.basket = random.lognormvariate(3.2, 0.5)
        weights = [often for often, _, _ in CATEGORIES.values()]
        liked = random.choices(list(CATEGORIES), weights, k=random.randint(5, 12))
        self.favourites = [self.new_shop(category) for category in liked]
        self.events: list[dict[str, Any]] = []

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def new_device(self) -> str:
        return f"D{self.random.randrange(16**6):06x}"

    def new_shop(self, *categories: str) -> tuple[str, str]:
        pick = self.random.choice
        category = pick(categories or list(CATEGORIES))
        return f"{pick(_PLACES)} {pick(_STREETS)} {pick(CATEGORIES[category][2])}", category

    def abroad(self) -> str:
        return self.random.choice([country for country in COUNTRIES if country != self.home])

    def about(self, baskets: float) -> float:
        return self.basket * baskets * self.random.lognormvariate(0, 0.5)

    def record(
        self, ago: float, amount: float, merchant: str, category: str, **details: Any
    ) -> dict[str, Any]:
        """Spending is positive, and money that comes in is negative."""
        usual = {
            "channel": "app",
            "country": self.home,
            "device": self.device,
            "status": "approved",
        }
        event = {
            "entity_id": self.id,
            "timestamp": self.as_of - timedelta(seconds=max(1, round(ago * 86_400))),
            "transaction_id": f"T{self.random.randrange(16**12):012x}",
            "amount": round(amount, 2),
            "merchant": merchant,
            "category": category,
        }
        self.events.append(event | usual | details)
        return self.events[-1]

    def buy(
        self, ago: float, shop: tuple[str, str], amount: float | None = None, **details: Any
    ) -> dict[str, Any]:
        online = "device" in details or self.chance(0.9 if shop[1] == "digital" else 0.2)
        where = {"channel": "online"} if online else {"channel": "in store", "device": None}
        amount = self.about(CATEGORIES[shop[1]][1]) if amount is None else amount
        return self.record(ago, amount, *shop, **where | details)

    def spend_as_usual(self, until: float = 0, **details: Any) -> None:
        """With the harmless oddities that make fraud hard to tell."""
        random = self.random
        for _ in range(round(random.lognormvariate(3.9, 0.6))):
            day = random.randrange(int(until) + 1, HISTORY_DAYS)
            hour = min(23.9, max(0, random.gauss(14, 3.5)))
            shop = random.choice(self.favourites) if self.chance(0.85) else self.new_shop()
            status = "declined" if self.chance(0.02) else "approved"
            self.buy(day + (self.as_of.hour - hour) * HOUR, shop, status=status, **details)
        if self.chance(0.12):
            self.sign_in(random.uniform(until, 20), self.new_device())
        if self.chance(0.1):
            self.test_card(random.uniform(until, 20), 1, self.device, self.home)
        if self.chance(0.12):
            self.transfer(random.uniform(until, 20), self.about(8), self.new_payee())

    def sign_in(self, ago: float, device: str, **details: Any) -> None:
        self.record(ago, 0, "New device sign in", "account", device=device, **details)

    def new_payee(self) -> str:
        return f"Transfer to {self.random.choice(_PLACES)} {self.random.choice(_STREETS)}"

    def transfer(self, ago: float, amount: float, payee: str, **details: Any) -> None:
        self.record(ago, amount, payee, "transfer", **details)

    def test_card(self, ago: float, count: int, device: str, country: str) -> None:
        """Tiny online payments, minutes apart, to see whether a card works."""
        for attempt in range(count):
            self.buy(
                ago + attempt * self.random.uniform(1, 9) * MINUTE,
                self.new_shop("digital"),
                self.random.uniform(0.5, 3),
                device=device,
                country=country,
                status="declined" if self.chance(0.4) else "approved",
            )

    def say(self, telling: Sequence[str], misleading: Sequence[str], plain: Sequence[str]) -> str:
        """A note that usually holds a clue, sometimes a false one, and sometimes none."""
        clue = self.random.choices([telling, misleading, [""]], [0.65, 0.08, 0.27])[0]
        sentences = [self.random.choice(plain), self.random.choice(clue)]
        self.random.shuffle(sentences)
        return " ".join(filter(None, sentences))
