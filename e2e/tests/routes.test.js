// Every route of the gateway against every kind of caller.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { followLink, newAccount } from "../lib/callers.js";
import { applyServer, Caller, createScreen, eventually, gatewayUrl, repo, testNamespace } from "../lib/index.js";

const [ns, elsewhere] = await Promise.all([testNamespace("routes"), testNamespace("routes-other")]);
const [screen, neighbour, namesake] = await Promise.all([
  createScreen(ns, "a", { geometry: "640x480" }),
  createScreen(ns, "b"),
  createScreen(elsewhere, "a"),
  // Its lock is missing, so it needs no pod to show who gets as far as being told that.
  applyServer(ns, "tools", { screenRef: { name: "a" }, registry: "npm", package: "x", lockRef: { name: "none" } }),
]);
const ada = await screen.person("ada");
const cdpToken = (await screen.cdpUrl()).split("/").pop();

const SCREEN = "/v1/screens/{namespace}/{name}";
const SERVER = "/v1/servers/{namespace}/{name}";
const [use, view, control, server, anyone] = ["use", "view", "control", "server", "anyone"];
const rpc = { jsonrpc: "2.0", id: 1, method: "tools/list" };
const mcp = { body: rpc, headers: { accept: "application/json, text/event-stream" } };
const stream = { headers: { accept: "text/event-stream" } };
const consolePage = await (await fetch(gatewayUrl)).text();

/**
 * The route as the gateway declares it, the rights that open it, and the statuses for those who are let in.
 * `at` is the address, where it differs. The rows that end the lease or the desktop come last.
 */
const routes = [
  ["POST /start", [use, control], [200]],
  ["GET /status", [use, view], [200]],
  ["GET /events", [use, view], [200]],
  ["GET /events", [view], [200], stream],
  ["GET /screenshot", [use, view], [200], { at: "/screenshot?scale=0.1" }],
  ["GET /preview", [view], [200]],
  ["GET /rfb", [view], [101], { socket: true }],
  ["POST /mcp", [use], [200], mcp],
  ["POST /actions", [use], [200], { body: { action: "cursor_position" } }],
  ["POST /shell", [use, control], [404], { body: { command: "true" }, noCookies: true }],
  ["GET /shell", [use, control], [404], { socket: true, noCookies: true }],
  ["GET /windows", [use], [200]],
  ["POST /windows/{id}/focus", [use], [404], { at: "/windows/1/focus" }],
  ["GET /clipboard", [use, control], [200, 409]],
  ["PUT /clipboard", [use, control], [204, 409], { body: { text: "x" } }],
  ["GET /tabs", [use], [200]],
  ["POST /tabs", [use], [400], { body: { url: "gopher://x" } }],
  ["POST /tabs/{id}/focus", [use], [404], { at: "/tabs/none/focus" }],
  ["GET /page", [use], [404], { at: "/page?tab=none" }],
  ["GET /diagnosis", [view], [200]],
  ["GET /cdp", [use], [101], { socket: true }],
  ["GET /cdp/", [use], [101], { socket: true }],
  ["GET /cdp/{*rest}", [use], [200], { at: "/cdp/json/list" }],
  ["GET /cdp/{*rest}", [anyone], [200], { at: `/cdp/t/${cdpToken}/json/list` }],
  ["GET /cdp/{*rest}", [], [], { at: "/cdp/t/bsc_wrong/json/list", refusal: 401 }],
  ["PUT /files/{*path}", [use, control], [200, 201], { at: "/files/a.txt", body: "text" }],
  ["GET /files/{*path}", [use, control], [200], { at: "/files/a.txt" }],
  ["DELETE /files/{*path}", [use, control], [404], { at: "/files/missing" }],
  ...["/files", "/files/"].flatMap((path) => [
    [`GET ${path}`, [use, control], [200]],
    [`PUT ${path}`, [use, control], [400], { body: "text" }],
    [`DELETE ${path}`, [use, control], [400]],
  ]),
  ["POST /help", [use], [400], { body: { reason: "" } }],
  ["GET /handback", [use], [200], { at: "/handback?timeout=0" }],
  ["POST /links", [view], [200]],
  ["POST /links", [control], [200], { body: { access: "control" } }],
  [`POST ${SERVER}/mcp`, [use, server], [503], mcp],
  ["GET /v1/screens", [], [200], { list: true }],
  ["POST /v1/session", [anyone], [401], { body: { ticket: "wrong" } }],
  ["DELETE /v1/session", [anyone], [204], { headers: { origin: gatewayUrl } }],
  ["GET /", [anyone], [200]],
  ["GET /assets/{*path}", [anyone], [200], { at: `/${/assets\/[^"]+/.exec(consolePage)[0]}` }],
  ["POST /lease", [control], [200], { at: "/lease?force=true" }],
  ["DELETE /lease", [control], [200], { at: "/lease?force=true" }],
  ["POST /stop", [control], [200], { at: "/stop?force=true" }],
  ["POST /stop", [use, control], [200]],
];

const inFull = (path) => (/^\/($|v1\/|assets\/)/.test(path) ? path : SCREEN + path);
const address = (path) =>
  inFull(path)
    .replace("{namespace}", ns.name)
    .replace("{name}", path.startsWith(SERVER) ? "tools" : "a");

/** Each has its rights, and the status that refuses it what they do not open. */
async function everyCaller() {
  const token = (text) => new Caller(screen.url, text);
  const botOf = async (other) => token((await other.secret()).BOTSCREEN_TOKEN);
  const link = async (maker, request) => followLink(screen, await maker.post("/links", request));
  const forged = new Caller(screen.url, undefined, { cookie: "botscreen_0=e30.AAAA", origin: gatewayUrl });
  await ns.apply({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "Role",
    metadata: { name: "servers" },
    rules: [{ apiGroups: ["botscreen.dev"], resources: ["packageservers/use"], verbs: ["create"] }],
  });
  await ns.kubectl(["create", "rolebinding", "servers", "--role=servers", `--serviceaccount=${ns.name}:servers`]);
  // `list` is the status of GET /v1/screens, which shows a person what they may see, be it nothing.
  const unknown = { rights: [], refusal: 401, list: 401 };
  const program = (rights, refusal) => ({ rights, refusal, list: 403 });
  const person = (...rights) => ({ rights, refusal: 403, list: 200 });
  return {
    "no token": [token(), unknown],
    "a made-up token": [token("nonsense"), unknown],
    "a forged cookie": [forged, unknown],
    "the CDP token": [token(cdpToken), unknown],
    "a token for the API server": [token(await ns.kubectl(["create", "token", "botscreen-console"])), unknown],
    "a made-up bot token": [token("bsb_nonsense"), program([], 401)],
    "another screen's bot": [await botOf(neighbour), program([], 401)],
    "a namesake's bot": [await botOf(namesake), program([], 401)],
    "the server's token": [token((await ns.secret("tools-access")).MCP_TOKEN), program([server], 401)],
    "the bot": [await screen.bot(), program([use], 403)],
    "an account with no role": [await newAccount(screen, "nobody"), person()],
    "another namespace's console": [token(await elsewhere.token("botscreen-console")), person()],
    "a link to another screen": [await link(await neighbour.person()), person()],
    "packageservers/use": [await newAccount(screen, "servers"), person(server)],
    "botscreens/use": [await newAccount(screen, "user", "botscreen-use"), person(use)],
    "botscreens/view": [await newAccount(screen, "viewer", "botscreen-view"), person(view)],
    "botscreens/control": [await newAccount(screen, "controller", "botscreen-control"), person(view, control)],
    "the console account": [ada, person(view, control)],
    "a view link": [await link(ada, { access: "view" }), person(view)],
    "a control link": [await link(ada), person(view, control)],
    "a personal link": [await link(ada, { personal: true }), person(view, control)],
  };
}

async function statusOf({ headers }, method, path, options) {
  const caller = new Caller(gatewayUrl, undefined, headers);
  if (options.socket) {
    const opened = (socket) => socket.terminate() ?? 101;
    return caller.socket(path).then(opened, (refusal) => refusal.status);
  }
  const response = await caller.fetch(method, path, options.body, options.headers);
  if (response.ok) await response.body?.cancel();
  else assert.doesNotMatch(await response.text(), /no such route/, `${method} ${path}`);
  return response.status;
}

test("the table has every route of the gateway, with each of its methods", async () => {
  const sources = globSync(`${repo}/operator/src/gateway/**/*.rs`).map((file) => readFileSync(file, "utf8"));
  const routers = sources.filter((source) => /Router::new\(/.test(source));
  assert.equal(routers.length, 1, "the routes are declared in one file");
  const declared = [...routers[0].matchAll(/\(\s*"([^"\s]+)",/g)].map(([, path]) => inFull(path.replace(/^\/?/, "/")));

  const served = [];
  for (const path of declared) {
    const response = await fetch(gatewayUrl + address(path).replace(/{.*}/, "x"), { method: "OPTIONS" });
    // MCP's routes take any method, and leave it to the protocol, which has no use for any but POST.
    const methods = response.status === 405 ? response.headers.get("allow").split(",") : ["POST"];
    assert.ok(response.status === 405 || path.endsWith("/mcp"), `${path} answered ${response.status}`);
    served.push(...methods.filter((method) => method !== "HEAD").map((method) => `${method} ${path}`));
  }
  const listed = routes.map(([route]) => route.replace(/\/.*/, inFull));
  assert.deepEqual([...new Set(listed)].sort(), served.sort());
});

test("every route answers each kind of caller as the table says", async () => {
  const callers = await everyCaller();
  await eventually("the server's token", async () => {
    assert.equal(await statusOf(callers["the server's token"][0], "POST", address(`${SERVER}/mcp`), mcp), 503);
  });
  const wrong = [];
  for (const [route, opens, statuses, options = {}] of routes) {
    const [method, path] = route.split(" ");
    for (const [who, [caller, { rights, refusal, list }]] of Object.entries(callers)) {
      const barred = options.noCookies && caller.headers.cookie;
      const admitted = !barred && [anyone, ...rights].some((right) => opens.includes(right));
      const expected = admitted ? statuses : [options.list ? list : (options.refusal ?? refusal)];
      const got = await statusOf(caller, method, address(options.at ?? path), options);
      if (!expected.includes(got)) wrong.push(`${route} for ${who}: ${got}, not ${expected.join(" or ")}`);
    }
  }
  assert.deepEqual(wrong, []);
});
