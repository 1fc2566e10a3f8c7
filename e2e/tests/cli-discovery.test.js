// Where the plugin looks for the gateway. The API server is a stub, because the real one has it in the usual place.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { Cli, exit } from "../lib/cli.js";

/** A cluster where only a tenant's Service has the gateway's labels. Gives the requests for Services. */
async function servicesAskedFor(t, binding, message) {
  const asked = [];
  const stub = createServer((request, response) => {
    const answer = (code, body) =>
      response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(body));
    const refuse = (code, reason) =>
      answer(code, { kind: "Status", status: "Failure", code, reason, message: reason, details: { name: "x" } });
    const { pathname } = new URL(request.url, "http://localhost");
    if (pathname.endsWith("/clusterrolebindings/botscreen-gateway") && binding) return answer(200, binding);
    if (!pathname.includes("/services")) return refuse(403, "Forbidden");
    asked.push(pathname);
    if (!pathname.endsWith("/services")) return refuse(404, "NotFound");
    const tenants =
      pathname === "/api/v1/services" ? [{ metadata: { name: "botscreen-gateway", namespace: "tenant" } }] : [];
    answer(200, { metadata: {}, items: tenants });
  });
  await once(stub.listen(0, "127.0.0.1"), "listening");
  t.after(() => stub.close());
  const cli = new Cli(["--server", `http://127.0.0.1:${stub.address().port}`], {
    BOTSCREEN_URL: undefined,
    BOTSCREEN_GATEWAY_TOKEN: "token",
  });
  await cli.fails(["start", "ada"], exit.unavailable, message);
  return [...new Set(asked.map((path) => path.replace(/\/services.*/, "")))];
}

test("a Service with the gateway's labels in a tenant's namespace is never looked at", async (t) => {
  const asked = await servicesAskedFor(
    t,
    null,
    /botscreen-system has no Service botscreen-gateway\n.*--operator-namespace/,
  );
  assert.deepEqual(asked, ["/api/v1/namespaces/botscreen-system"]);
});

test("the chart's ClusterRoleBinding says which namespace is BotScreen's", async (t) => {
  const binding = {
    metadata: { name: "botscreen-gateway" },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "botscreen-gateway" },
    subjects: [{ kind: "ServiceAccount", name: "botscreen-gateway", namespace: "platform" }],
  };
  assert.deepEqual(await servicesAskedFor(t, binding, /namespace platform has no Service/), [
    "/api/v1/namespaces/platform",
  ]);
});
