// Asking for the server's key.

import { key } from "../api.js";
import { h } from "../dom.js";
import { empty, field, notice } from "../parts/controls.js";

export function unlock(retry) {
  const rules = { required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "off" };
  const input = h("input", { type: "password", "data-focus": true, ...rules });
  const onsubmit = (event) => {
    event.preventDefault();
    key.set(input.value.trim());
    retry();
  };
  const about = "Enter the key that it was started with. It is kept until you close this tab.";
  return h(
    "form.card.alone",
    { onsubmit },
    h("h1.unseen", "Locked"),
    empty("key", "This server needs a key", about),
    key.get() && h("", { role: "alert" }, notice("That key was not accepted.", "bad")),
    field("API key", input),
    h("button.button.primary", "Unlock"),
  );
}
