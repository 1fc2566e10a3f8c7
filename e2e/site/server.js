/**
 * The test site. It remembers every request, and answers /NAME with the first of:
 *
 * - a page that a test has PUT to /_pages
 * - pages/NAME.html
 * - pages/NAME.js, whose default export is `(request, response, {url, body})` and also gets /NAME/...
 *
 * A page that loads /record.js can call `record(name, value)`; values arrive in order.
 */
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const html = { "content-type": "text/html; charset=utf-8", "cache-control": "no-store" };
const recordScript = `let recording = Promise.resolve();
function record(name, value) {
  const body = JSON.stringify(value ?? null);
  recording = recording.catch(() => {}).then(() => fetch("/record/" + name, { method: "POST", body }));
  return recording;
}`;

/** @type {import("../lib/site.js").Received[]} */
const received = [];
/** @type {Map<string, {body: Buffer | string, headers: Record<string, string>}>} */
const pages = new Map([["/record.js", { body: recordScript, headers: { "content-type": "text/javascript" } }]]);

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 */
async function answer(request, response) {
  const url = new URL(request.url ?? "/", "http://site");
  const query = Object.fromEntries(url.searchParams);
  const body = await buffer(request);

  if (url.pathname === "/_requests") {
    return response.end(JSON.stringify(received.filter(({ path }) => !query.path || path === query.path)));
  }
  if (url.pathname === "/_pages") {
    pages.set(query.path, { body, headers: JSON.parse(query.headers) });
    return response.end();
  }

  const headers = /** @type {Record<string, string>} */ (request.headers);
  received.push({ method: request.method ?? "", path: url.pathname, query, headers, body: body.toString() });

  const page = pages.get(url.pathname);
  if (page) return response.writeHead(200, { ...html, ...page.headers }).end(page.body);

  const name = url.pathname.split("/")[1];
  const [markup, handler] = ["html", "js"].map((ending) => new URL(`pages/${name}.${ending}`, import.meta.url));
  if (existsSync(markup)) return response.writeHead(200, html).end(readFileSync(markup));
  if (existsSync(handler)) return (await import(handler.href)).default(request, response, { url, body });
  response.writeHead(request.method === "GET" ? 404 : 200, html).end(request.method === "GET" ? "No such page" : "ok");
}

createServer({ keepAliveTimeout: 300_000 }, (request, response) => {
  answer(request, response).catch((error) => {
    console.error(error);
    response.destroy();
  });
}).listen(8080);
