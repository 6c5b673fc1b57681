// Puts the server's HTML in place. A page is `#/NAME?QUERY`, and its templates say the rest:
//
//   data-load="PATH"      is filled from PATH once it is on the page, and not folded away
//   data-live             is filled again when the log, the reports or the contracts change
//   data-view="PATH"      on #detail, shows the chosen row from PATH, if the rows are not records
//   <form method=post>    is sent, and the answer fills the data-load around it
//   <form role=search>    becomes the page's query as it is typed in; then only each data-part is replaced

import { all, catchUp, linkOf, markChosen, neighbour, parse, rows, watchEnd } from "./list.js";
import { Refusal, ask, dismissKeeper, remindKeeper, unlock } from "./server.js";

const POLL_MS = 1000;
const TYPING_MS = 120;
const SENDING = ".panel:has(form[inert])";
/** What a button has to say must not be wiped by the next change in the log. */
const LIVE = `[data-live]:not(${SENDING}, .panel:has(> [role=alert]), [data-view]:has(form[inert], .panel > [role=alert]))`;

const [main, locked, trouble, news] = ["main", "#locked", "#trouble", "#news"].map((selector) => all(selector)[0]);
/** The latest request for each element, so that a slow answer never replaces a newer one. @type {WeakMap<Element, object>} */
const requests = new WeakMap();
/** @type {WeakMap<Element, string>} */
const contents = new WeakMap();
let isUnlocked = false;
let shownPage = "";
let unseenBlocks = 0;
let typing = 0;
let searching = Promise.resolve();

/** The address in its parts. `id` chooses a record, and the rest is the page's. */
function address() {
  const url = new URL(location.hash.startsWith("#/") ? location.hash.replace(/^#\/+/, "") : "", location.origin);
  const query = url.searchParams;
  const id = query.get("id");
  query.delete("id");
  const name = url.pathname.slice(1) || "records";
  return { name, page: `/pages/${name}?${query}`, id };
}

/** Says what went wrong, in `place` if there is one. @param {unknown} error @param {Element} [place] */
function complain(error, place) {
  if (!(error instanceof Refusal)) {
    trouble.textContent = "groundstop review is not answering. If it has stopped, start it again and open its new link.";
    trouble.hidden = false;
    console.warn(error);
  } else if (error.isLocked) {
    showLock("");
  } else if (error.isOutOfDate) {
    shownPage = "";
    show();
  } else if (place) {
    const alert = Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent: error.message });
    contents.delete(place);
    // A form that was refused stays, to be tried again.
    place.replaceChildren(alert, ...all(":scope > :not([role=alert])", place).filter(() => place.matches(SENDING)));
  } else {
    Object.assign(trouble, { textContent: error.message, hidden: false });
  }
}

/** @param {string} cause */
function showLock(cause) {
  [isUnlocked, shownPage, locked.hidden] = [false, "", false];
  main.replaceChildren();
  all(".error", locked)[0].textContent = cause;
  all("input", locked)[0].focus();
}

/** @param {HTMLElement} element @param {string} [path] @param {string} [body] */
async function fill(element, path = element.dataset.load, body = undefined) {
  if (!path) return;
  const request = {};
  requests.set(element, request);
  try {
    const html = await ask(path, body);
    const isInUse = element.querySelector("select:focus") !== null;
    if (requests.get(element) !== request || isInUse || (contents.get(element) === html && !body)) return;
    contents.set(element, html);
    const stops = () => all("a, button, summary", element);
    const focused = stops().findIndex((stop) => stop === document.activeElement);
    const href = stops()[focused]?.getAttribute("href");
    element.replaceChildren(parse(html));
    if (body !== undefined) element.focus();
    else (stops().find((stop) => href && stop.getAttribute("href") === href) ?? stops()[focused])?.focus();
    // In a long command, the fault may be out of sight.
    for (const mark of all(".command mark", element).slice(0, 1)) mark.closest("pre")?.scrollTo(0, mark.offsetTop - 48);
    settle();
  } catch (error) {
    if (requests.get(element) === request) complain(error, element);
  }
}

/** Brings whatever is new on the page to life. */
function settle() {
  for (const element of all("[data-load]")) {
    if (!requests.has(element) && !element.closest("details:not([open])")) fill(element);
  }
  watchEnd((loading) => loading.then(settle, complain));
  const [detail] = all("#detail");
  if (!detail) return;
  // A record that arrives never takes the place of the one being read, and so never of its buttons.
  const asked = address().id;
  const id = asked ?? detail.dataset.id ?? rows()[0]?.dataset.id;
  main.classList.toggle("chosen", asked !== null);
  markChosen(id);
  if (id && id !== detail.dataset.id) {
    Object.assign(detail.dataset, { id, load: `${detail.dataset.view ?? "/record"}?${new URLSearchParams({ id })}` });
    // The last record's buttons must not be pressed for this one.
    for (const form of all("form", detail)) form.inert = true;
    contents.delete(detail);
    fill(detail).then(() => detail.scrollTo(0, 0));
  }
}

/** Shows what the address says. @param {boolean} [partsOnly] keeps the form that is being typed in */
async function show(partsOnly = false) {
  const { name, page } = address();
  if (page !== shownPage) {
    const request = {};
    requests.set(main, request);
    main.ariaBusy = "true";
    const fresh = await ask(page).then(parse, (error) => (requests.get(main) === request ? complain(error, main) : undefined));
    if (requests.get(main) !== request) return;
    [main.ariaBusy, shownPage] = ["false", fresh ? page : ""];
    if (!fresh) return;
    if (partsOnly) replaceParts(fresh);
    else main.replaceChildren(fresh);
    if (document.activeElement === document.body) main.focus();
    for (const link of all("nav a")) link.ariaCurrent = link.getAttribute("href") === `#/${name}` ? "page" : null;
  } else {
    requests.delete(main);
    main.ariaBusy = "false";
  }
  settle();
}

/** @param {DocumentFragment} fresh */
function replaceParts(fresh) {
  for (const part of all("[data-part]", fresh)) {
    const [old] = all(`#${part.id}`);
    if (old.dataset.load && old.className === part.className) {
      old.dataset.load = part.dataset.load;
      requests.delete(old);
    } else {
      old.replaceWith(part);
    }
  }
  for (const detail of all("#detail")) {
    delete detail.dataset.id;
    delete detail.dataset.load;
    requests.delete(detail);
    contents.delete(detail);
    detail.replaceChildren();
  }
}

/** @param {HTMLFormElement} form */
function fields(form) {
  return new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value));
}

/** Opens the page with the code in the address or the one given. An earlier page's secret does without. */
async function start(typed = "") {
  const code = typed || (location.hash.match(/^#code=(.*)/)?.[1] ?? "");
  if (!location.hash.startsWith("#/")) history.replaceState(null, "", "#/records");
  try {
    await unlock(code);
    [isUnlocked, locked.hidden] = [true, true];
    for (const element of all("[data-load]")) requests.delete(element);
    await show();
  } catch (error) {
    if (error instanceof Refusal) showLock(code && error.message);
    else complain(error);
  }
}

/** @param {string} seen the version that the page shows */
async function poll(seen) {
  let version = seen;
  try {
    if (isUnlocked) {
      version = await ask("/version");
      trouble.hidden = true;
      remindKeeper();
      announce((await catchUp(version.split(" ")[0])).filter((row) => row.matches(".blocked")));
      settle();
      if (version !== seen) await Promise.all(all(LIVE).map((element) => fill(element)));
    }
  } catch (error) {
    complain(error);
    if (!(error instanceof Refusal)) dismissKeeper();
  }
  setTimeout(poll, POLL_MS, version);
}

/** @param {HTMLElement[]} blocks */
function announce(blocks) {
  unseenBlocks = document.hidden ? unseenBlocks + blocks.length : 0;
  document.title = unseenBlocks ? `(${unseenBlocks}) Groundstop` : "Groundstop";
  for (const row of blocks.slice(-1)) news.textContent = `Blocked: ${all("code", row)[0].textContent}`;
}

function backToList() {
  history.replaceState(null, "", `#${address().page.replace("/pages", "")}`);
  settle();
  all("#rows a[tabindex='0']")[0]?.focus();
}

addEventListener("hashchange", () => (location.hash.startsWith("#code=") ? start() : isUnlocked && show()));
addEventListener("toggle", settle, true);

addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest(".back")) backToList();
});

addEventListener("input", ({ target }) => {
  const form = target instanceof Element ? target.closest("form[role=search]") : null;
  if (!(form instanceof HTMLFormElement)) return;
  clearTimeout(typing);
  const search = () => {
    if (!form.isConnected) return;
    history.replaceState(null, "", `#/${address().name}?${fields(form)}`);
    // A search in vain reads the whole log, so only one runs at a time, and those that it outlasts are dropped.
    const { page } = address();
    searching = searching.then(() => (page === address().page ? show(true) : undefined));
  };
  typing = setTimeout(search, target === form.elements.namedItem("q") ? TYPING_MS : 0);
});

addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const panel = /** @type {HTMLElement | null} */ (form.closest("[data-load]"));
  if (form === locked) {
    await start(fields(form).get("code") ?? "");
    form.reset();
  } else if (form.method === "post" && panel) {
    // Until the answer comes, so that a double click acts once.
    form.inert = true;
    await fill(panel, form.getAttribute("action") ?? "", fields(form).toString());
    form.inert = false;
  } else {
    all("#rows a[tabindex='0']")[0]?.focus();
  }
});

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof Element)) return;
  const isTyping = target.matches("select, input:not([type=radio], [type=checkbox])");
  const inList = target.closest("#rows") !== null;
  const arrows = { ArrowDown: 1, ArrowUp: -1, Home: -Infinity, End: Infinity };
  const step = /** @type {Record<string, number>} */ ({ j: 1, k: -1, ...(inList ? arrows : {}) })[key];
  if (isTyping) return;
  if (step) {
    const link = neighbour(step);
    link?.focus();
    // On a narrow screen a record takes the list's place, so there it waits for Enter.
    if (link && all("#detail")[0].offsetParent !== null) history.replaceState(null, "", link.href);
    settle();
  } else if (key === "/") {
    all("input[type=search]")[0]?.focus();
  } else if (key === "Enter" && inList) {
    history.pushState(null, "", linkOf(/** @type {HTMLElement} */ (target.closest("li")))?.href);
    settle();
    all("#detail")[0].focus();
  } else if (key === "Escape" && target.closest("#detail")) {
    backToList();
  } else {
    return;
  }
  event.preventDefault();
});

await start();
poll("");
