// Holds the secret in memory for a reload or a second tab, because every kind of storage in a browser is a file.
// Open pages repeat it every second. About half a minute after the last one closes, the browser ends this worker.
// Its scope has no page in it, so it sees no request.

let secret = "";

self.addEventListener("message", (/** @type {MessageEvent<string>} */ { data, ports }) => {
  secret = data || secret;
  ports[0]?.postMessage(secret);
});
