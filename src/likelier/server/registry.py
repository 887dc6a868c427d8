"""The models being served. A request can only name one of them: it never loads anything."""

from collections.abc import Mapping
from threading import Lock

from starlette.exceptions import HTTPException

from likelier.errors import LikelierError, shorten, suggest
from likelier.model import Model

LATEST = "jev-latest"


class Registry:
    def __init__(self) -> None:
        # Replaced and never changed, so that readers need no lock.
        self.models: Mapping[str, Model] = {}
        self._lock = Lock()

    def add(self, model: Model, name: str | None = None) -> None:
        """Loads what the model would load on first use. Any thread may call this at any time."""
        name = name or model.name
        if model.stored.manifest.open is not None:
            model.open_network()
        with self._lock:
            if name in self.models or name == LATEST:
                raise LikelierError(
                    f"The model name '{shorten(name)}' is taken. Choose another, as in "
                    "--model NAME=FOLDER."
                )
            self.models = {**self.models, name: model}

    def swap(self, name: str, model: Model | None) -> None:
        """Serves `model` in place of whatever had this name. None withdraws the name."""
        with self._lock:
            models = {**self.models, name: model}
            self.models = {key: kept for key, kept in models.items() if kept is not None}

    def find(self, name: str | None, pictures: bool = False) -> tuple[str, Model]:
        """No name means the first model, and so does a name of the hosted service's.

        For a state with `pictures` it means the first that can see, if any can.
        """
        models = self.models
        if name is None or (name.startswith("jev-") and name not in models):
            able = (entry for entry in models.items() if not pictures or entry[1].sees)
            return next(able, next(iter(models.items())))
        if name not in models:
            hint = suggest(name, [*models, LATEST])
            raise HTTPException(404, f"No model here is called '{shorten(name)}'. {hint}")
        return name, models[name]
