// Talking to `groundstop review`, and holding the secret that it asks for.

const KEEPER = "/keeper/";

let secret = "";
/** @type {ServiceWorkerRegistration | undefined} */
let keeper;

/** The server's own words for why it would not answer. */
export class Refusal extends Error {
  /** @param {number} status @param {string} cause */
  constructor(status, cause) {
    super(`${cause.charAt(0).toUpperCase()}${cause.slice(1)}.`);
    this.isLocked = status === 401;
    this.isOutOfDate = status === 410;
  }
}

/** @param {string} path @param {string} [body] makes it a POST @returns {Promise<string>} */
export async function ask(path, body) {
  const method = body === undefined ? "GET" : "POST";
  const response = await fetch(path, { method, body, headers: { Authorization: `Bearer ${secret}` } });
  const text = await response.text();
  if (!response.ok) throw new Refusal(response.status, text || response.statusText);
  return text;
}

/** Takes the secret from an earlier page of this launch, or exchanges a code for it. @param {string} code */
export async function unlock(code) {
  // Some private windows have no workers. The page then works until it is reloaded.
  keeper ??= await navigator.serviceWorker?.getRegistration(KEEPER).catch(() => undefined);
  const worker = keeper?.active;
  if (worker) {
    const { port1, port2 } = new MessageChannel();
    worker.postMessage("", [port2]);
    const kept = await new Promise((resolve) => {
      port1.onmessage = ({ data }) => resolve(data);
      setTimeout(resolve, 3000);
    });
    secret = kept || secret;
  }
  secret = await ask("/unlock", code);
  remindKeeper();
}

export async function remindKeeper() {
  keeper ??= await navigator.serviceWorker?.register(`${KEEPER}worker.js`).catch(() => undefined);
  (keeper?.active ?? keeper?.waiting ?? keeper?.installing)?.postMessage(secret);
}

/** Leaves nothing behind in the browser once the server has gone. */
export function dismissKeeper() {
  keeper?.unregister();
  keeper = undefined;
}
