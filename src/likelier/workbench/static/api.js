// Calling the server. Paths are relative, so the page also works under a proxy's prefix.

import { h } from "./dom.js";

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** JSON as it was typed. Parsing it here would round long numbers and drop a repeated key. */
export class Verbatim {
  constructor(text) {
    this.text = text;
  }
}

export const key = {
  get: () => sessionStorage.getItem("likelier-key"),
  set: (value) => sessionStorage.setItem("likelier-key", value),
};

export const get = (path, query, signal) => json(`workbench/${path}`, { query, signal });
export const post = (path, value = {}) =>
  json(`workbench/${path}`, { method: "POST", body: serialise(value) });
export const remove = (path, query) => json(`workbench/${path}`, { method: "DELETE", query });

/** The protocol's response, with the seconds that it took. */
export async function decide(request, signal) {
  const started = performance.now();
  const response = await json("v1/systemone", { method: "POST", body: serialise(request), signal });
  return { response, seconds: (performance.now() - started) / 1000 };
}

export async function upload(path, file, limit, query = {}) {
  if (file.size > limit) {
    const remedy = "Upload a part of it, or start the server with a higher --max-upload-mb.";
    throw new Refusal(`${file.name} is over ${limit >> 20} MB. ${remedy}`);
  }
  const options = { method: "POST", body: file, query: { name: file.name, ...query } };
  return json(`workbench/upload/${path}`, options);
}

/** Fetched and then saved, since a link could not carry the key. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await send(`workbench/${path}`, {})).blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** JSON in which a Map keeps its order, where an object would sort keys such as "10" and "2". */
export function serialise(value, style = {}, margin = "") {
  const { indent = "", literals = {}, verbatim = String } = style;
  if (value instanceof Verbatim) return verbatim(value.text);
  if (value === null || typeof value !== "object") {
    const text = JSON.stringify(value);
    return Object.hasOwn(literals, text) ? literals[text] : text;
  }
  const inner = (item) => serialise(item, style, margin + indent);
  const listed = Array.isArray(value);
  const entries = listed ? [] : value instanceof Map ? [...value] : Object.entries(value);
  const parts = listed
    ? value.map(inner)
    : entries
        .filter(([, item]) => item !== undefined)
        .map(([name, item]) => `${JSON.stringify(name)}: ${inner(item)}`);
  const [open, close] = listed ? "[]" : "{}";
  const line = open + parts.join(", ") + close;
  if (!indent || (line.length < 60 && !line.includes("\n"))) return line;
  return `${open}\n${parts.map((part) => margin + indent + part).join(",\n")}\n${margin}${close}`;
}

const json = async (path, options) => (await send(path, options)).json();

async function send(path, { query, ...options }) {
  const url = query ? `${path}?${new URLSearchParams(query)}` : path;
  const headers = key.get() ? { Authorization: `Bearer ${key.get()}` } : {};
  let response;
  try {
    response = await fetch(url, { ...options, headers, cache: "no-store" });
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new Refusal("The server did not answer. Check that it is still running, and try again.");
  }
  if (!response.ok) throw new Refusal(await reason(response), response.status);
  return response;
}

async function reason(response) {
  const { detail } = await response.json().catch(() => ({}));
  if (!Array.isArray(detail)) return detail?.message ?? `The server said ${response.status}.`;
  const [{ loc, msg }] = detail;
  const message = loc.length > 1 ? `${loc.slice(1).join(" › ")}: ${msg}` : msg;
  // A first word that holds a dot is a file's name, and keeps its case.
  return message.replace(/^[a-z](?=[a-z]*[ :])/, (first) => first.toUpperCase());
}
