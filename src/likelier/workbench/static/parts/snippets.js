// A request as code to copy.

import { serialise } from "../api.js";
import { announce, h } from "../dom.js";
import { button, dialog } from "./controls.js";

const PYTHON = {
  indent: "    ",
  literals: { true: "True", false: "False", null: "None" },
  verbatim: (text) => `json.loads(${JSON.stringify(text)})`,
};
const MOST_SHOWN = 20_000; // Characters. An image makes millions.

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// The body goes in a quoted here-document: no shell expands it, and no argument limit cuts it.
// No line of valid JSON is the bare word JSON, so none can end it early.
const curl = (url, request, keyed) =>
  [
    `curl ${quoted(url)} \\`,
    ...(keyed ? ['  -H "Authorization: Bearer $LIKELIER_API_KEY" \\'] : []),
    "  -H 'Content-Type: application/json' --data-binary @- <<'JSON'",
    serialise(request, { indent: "  " }),
    "JSON\n",
  ].join("\n");

const python = (url, request, keyed) =>
  [
    "import json",
    ...(keyed ? ["import os"] : []),
    "from urllib.request import Request, urlopen\n",
    `request = ${serialise(request, PYTHON)}`,
    `url = ${JSON.stringify(url)}`,
    'headers = {"Content-Type": "application/json"}',
    ...(keyed ? [`headers["Authorization"] = "Bearer " + os.environ["LIKELIER_API_KEY"]`] : []),
    "with urlopen(Request(url, json.dumps(request).encode(), headers)) as response:",
    '    print(json.dumps(json.load(response)["answers"], indent=2))\n',
  ].join("\n");

export function showSnippets(request, keyed) {
  const url = new URL("v1/systemone", location.href).href;
  const code = h("pre", { tabindex: 0, role: "region", "aria-label": "Code" });
  let text;
  const languages = Object.entries({ curl, Python: python }).map(([name, write]) =>
    button(name, ({ currentTarget }) => {
      text = write(url, request, keyed);
      const cut = text.length > MOST_SHOWN && navigator.clipboard;
      code.textContent = cut ? `${text.slice(0, MOST_SHOWN)}\n… (Copy takes all of it.)` : text;
      copy.textContent = "Copy";
      for (const other of languages) other.ariaPressed = String(other === currentTarget);
    }),
  );
  const copied = async () => {
    try {
      await navigator.clipboard.writeText(text);
      copy.textContent = "Copied";
    } catch {
      // Browsers lend the clipboard only to localhost and to HTTPS.
      getSelection().selectAllChildren(code);
      copy.textContent = "Press Ctrl+C";
    }
    announce(copy.textContent);
  };
  const copy = button("Copy", copied, { class: "primary" });
  languages[0].click();
  const choice = h(".segments", { role: "group", "aria-label": "Language" }, languages);
  dialog("This request as code", h(".spread", choice, copy), code);
}
