// The list of records: older rows as they come into sight, live changes, the chosen row and the keys that move it.

import { ask } from "./server.js";

/** @param {string} html from the server, which has escaped all text in it @returns {DocumentFragment} */
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/** @param {string} selector @param {ParentNode} [root] @returns {HTMLElement[]} */
export function all(selector, root = document) {
  return /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);
}

export const rows = () => all("#rows > [data-id]");

/** @param {HTMLElement | undefined} row */
export const linkOf = (row) => row?.querySelector("a");

/** Marks the row, and makes it the list's one stop for the Tab key. @param {string | undefined} id */
export function markChosen(id) {
  const listed = rows();
  const chosen = listed.find((row) => row.dataset.id === id);
  for (const row of listed) {
    linkOf(row)?.setAttribute("aria-current", String(row === chosen));
    linkOf(row)?.setAttribute("tabindex", row === (chosen ?? listed[0]) ? "0" : "-1");
  }
  return chosen;
}

/** Loads older rows whenever the end of the list is near. @param {(loading: Promise<void>) => void} onLoading */
export function watchEnd(onLoading) {
  const [end] = all("#rows > [data-more]:not([data-watched])");
  if (!end) return;
  end.dataset.watched = "";
  const load = async () => {
    const older = parse(await ask(end.dataset.more ?? ""));
    // A live change may have brought a row already.
    const known = new Set(rows().map((row) => row.dataset.id));
    for (const row of all("[data-id]", older)) if (known.has(row.dataset.id)) row.remove();
    end.replaceWith(older);
  };
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    onLoading(load());
  });
  observer.observe(end);
}

/** Puts new and changed rows in their places. @param {string} version @returns {Promise<HTMLElement[]>} the new ones */
export async function catchUp(version) {
  const [list] = all("#rows[data-version]");
  if (!list || list.dataset.version === version) return [];
  const query = new URLSearchParams({ selection: list.dataset.selection ?? "", after: list.dataset.version ?? "" });
  const changed = all("[data-id]", parse(await ask(`/rows/changed?${query}`)));
  if (!list.isConnected) return [];
  list.dataset.version = version;
  /** @param {HTMLElement} row */
  const time = (row) => Date.parse(row.dataset.at ?? "");
  return changed.filter((row) => {
    const listed = rows();
    const earlier = listed.find((other) => other.dataset.id === row.dataset.id);
    if (earlier) {
      const hadFocus = earlier.contains(document.activeElement);
      earlier.replaceWith(row);
      if (hadFocus) linkOf(row)?.focus();
      return false;
    }
    const older = listed.find((other) => time(other) <= time(row));
    if (older) older.before(row);
    else if (listed.length === 0 || !list.querySelector("[data-more]")) list.insertBefore(row, list.querySelector("[data-more]"));
    if (row.isConnected) row.classList.add("new");
    return row.isConnected;
  });
}

/** @param {number} step rows down from the one with the focus, or else the chosen one */
export function neighbour(step) {
  const listed = rows();
  const focused = listed.findIndex((row) => row.contains(document.activeElement));
  const at = focused < 0 ? listed.findIndex((row) => linkOf(row)?.ariaCurrent === "true") : focused;
  return linkOf(listed[Math.max(0, Math.min(listed.length - 1, at + step))]);
}
