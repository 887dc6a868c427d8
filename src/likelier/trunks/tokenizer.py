"""Tokenising users' text so that it can never spell a control token."""

from pathlib import Path

from tokenizers import Tokenizer

from likelier.engine.tree import Tokens
from likelier.errors import LikelierError

# Only the batch call lets go of the GIL, and a long text would stall a server's every thread.
_LONG_CHARACTERS = 2000


class TextTokenizer:
    """`opening` and `closing` are the control tokens that the trunk expects around a text."""

    def __init__(self, folder: Path) -> None:
        try:
            self._tokenizer = tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # The library raises no narrower type.
            raise LikelierError(
                f"Cannot read tokenizer.json in {folder} ({error}). Save the model's fast "
                "tokenizer there."
            ) from None
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True
        sample = tokenizer.encode("a")
        text = [i for i, added in enumerate(sample.special_tokens_mask) if not added]
        self.opening = tuple(sample.ids[: text[0]])
        self.closing = tuple(sample.ids[text[-1] + 1 :])
        # The flag above is not enough: a unigram vocabulary lists "[SEP]" as an ordinary piece, and
        # chat models add markers such as "<think>" without calling them special.
        self._controls = {
            number: token.content
            for number, token in tokenizer.get_added_tokens_decoder().items()
            if (token.special or token.content.startswith("<"))
            and token.content.lower() not in ("[unk]", "<unk>")
        }

    def __call__(self, text: str) -> Tokens:
        tokens = self._encode(text)
        if self._controls.keys().isdisjoint(tokens):
            return tuple(tokens)
        return tuple(piece for token in tokens for piece in self._spelled(token))

    def _spelled(self, token: int) -> list[int]:
        if (content := self._controls.get(token)) is None:
            return [token]
        pieces = self._encode(content[:1]) + self._encode(content[1:])
        return [piece for piece in pieces if piece not in self._controls]

    def _encode(self, text: str) -> list[int]:
        if len(text) > _LONG_CHARACTERS:
            return self._tokenizer.encode_batch_fast([text], add_special_tokens=False)[0].ids
        return self._tokenizer.encode(text, add_special_tokens=False).ids
