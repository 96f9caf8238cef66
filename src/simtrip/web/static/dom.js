// What every page needs: elements, requests and messages.

export const $ = (selector) => document.querySelector(selector);

/** An element, such as h("button", {className: "primary", onclick}, "Save"). Strings among the children stay text. */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

/** The response to a GET, or to a POST of `body` (JSON or FormData). Throws the server's own message. */
export async function request(url, body) {
  const json = { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  const options = body === undefined ? {} : { method: "POST", ...(body instanceof FormData ? { body } : json) };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Check that it is still running, then try again.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server failed (${response.status}). Its terminal says why.`);
}

export const api = async (url, body) => (await request(url, body)).json();

const toasts = document.body.appendChild(h("div", { className: "toasts", role: "status" }));

/** A passing message. An error that nothing catches shows as one too. */
export function toast(message, kind = "") {
  const element = h("div", { className: `toast ${kind}` }, message);
  toasts.replaceChildren(element);
  setTimeout(() => element.remove(), kind ? 10000 : 3000);
}
addEventListener("unhandledrejection", (event) => toast(event.reason.message, "error"));

/** Whether a key press is a shortcut, rather than typing or a command to the browser. */
export const isShortcut = (event) =>
  !(event.ctrlKey || event.metaKey || event.altKey) &&
  !event.target.matches("textarea, select, input:not([type=range], [type=checkbox], [type=radio])");
