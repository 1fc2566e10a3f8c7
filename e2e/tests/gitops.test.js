// Screens and servers in the hands of tools that apply from git. The tests share one screen, and run in order.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { monitoring, parseObjects } from "../lib/chart.js";
import { scratchFolder } from "../lib/cli.js";
import {
  attempt,
  condition,
  eventually,
  publish,
  repo,
  run,
  Screen,
  Server,
  screenManifest,
  serverManifest,
  testNamespace,
} from "../lib/index.js";
import { metricsOf, readyPods } from "../lib/operator.js";

const ns = await testNamespace("gitops");
const release = await publish();
const [screen, server] = [new Screen(ns, "ada"), new Server(ns, "tools")];
const env = [{ name: "KEY", valueFrom: { secretKeyRef: { name: "key", key: "key" } } }];
const inGit = {
  server: serverManifest("tools", { ...release, screenRef: { name: "ada" }, env }),
  secret: { apiVersion: "v1", kind: "Secret", metadata: { name: "key" }, data: { key: btoa("a value") } },
  screen: screenManifest("ada", { geometry: "640x480" }),
};
const refusedScreen = screenManifest("refused", { terminal: { backend: "modal" } });
const refusedServer = serverManifest("refused", { ...release, screenRef: { name: "ada" } });

/** Resources as the API server gave them, each with the health that Argo CD should show. */
const seen = [];
const note = (health, message, resource) => seen.push({ health, message, resource });

/** The two commands in docs/gitops.md. */
async function kubectlWait(object) {
  await ns.kubectl(["wait", "--for=condition=Reconciling=false", "--timeout=200s", object]);
  await ns.kubectl(["wait", "--for=condition=Ready", "--timeout=0", object]);
}

test("a server that is applied before its screen and its Secret converges, and kubectl wait sees it through", async () => {
  const apply = async (object, ...flags) =>
    JSON.parse(await ns.kubectl(["apply", "-f", "-", "-o", "json", ...flags], { input: JSON.stringify(object) }));
  note("Progressing", /^Waiting for the controller$/, await apply(inGit.server));
  await server.waitForReason("ScreenNotFound");
  note("Progressing", /^ScreenNotFound: /, await server.resource());
  note("Progressing", /^Waiting for the controller$/, await apply(inGit.screen, "--server-side"));
  await kubectlWait("botscreen/ada");
  note("Healthy", /^Stopped: /, await screen.resource());
  await server.waitForReason("SecretNotFound");

  await apply(inGit.secret);
  await server.waitUntil("to go on", (status) => condition({ status }, "Ready").reason !== "SecretNotFound");
  await kubectlWait("packageserver/tools");
  const ready = await server.resource();
  assert.equal(ready.status.phase, "Ready");
  note("Healthy", /./, ready);
});

test("kubectl wait ends at once on a stalled screen or server, and not on the status of a former spec", async () => {
  await ns.apply(refusedScreen, refusedServer);
  for (const object of ["botscreen/refused", "packageserver/refused"]) {
    await assert.rejects(kubectlWait(object), /--for=condition=Ready --timeout=0 .* condition not met/);
  }
  note("Degraded", /^PlacementRefused: /, await ns.get("botscreens", "refused"));
  note("Degraded", /^Duplicate: /, await ns.get("packageservers", "refused"));

  const mend = '--patch={"spec": {"placement": "gateway"}}';
  const mended = await ns.kubectl(["patch", "botscreen/refused", "--type=merge", mend, "--output=json"]);
  note("Progressing", /^Waiting for the controller$/, JSON.parse(mended));
  await kubectlWait("botscreen/refused");
  await ns.kubectl(["delete", "botscreen/refused", "packageserver/refused"]);
});

test("after a whole life cycle kubectl diff is empty, and the generations have not moved", async () => {
  const [bot, person] = await Promise.all([screen.bot(), screen.person()]);
  // First, since the screen would start it with no request.
  assert.equal(await server.call("echo", { text: "a" }), "a");
  await bot.act({ action: "type", text: "a" });
  note("Healthy", /^Running: /, await screen.waitForPhase("Running"));
  await person.post("/lease");
  await person.delete("/lease");
  await person.post("/stop");
  await screen.waitForPhase("Stopped");

  // Each in the way that it was applied.
  const diff = (object, ...flags) => ns.kubectl(["diff", "--filename=-", ...flags], { input: JSON.stringify(object) });
  assert.deepEqual([await diff(inGit.screen, "--server-side"), await diff(inGit.server)], ["", ""]);
  for (const { metadata } of [await screen.resource(), await server.resource()]) {
    assert.ok(metadata.annotations["botscreen.dev/run-request"]);
    assert.equal(metadata.generation, 1);
  }
});

test("every metric and label that the alerts and the dashboard use is exported", async () => {
  const { queries } = await monitoring();
  await eventually("the metrics", async () => {
    const pods = [...(await readyPods("controller")), ...(await readyPods("gateway"))];
    const samples = (await Promise.all(pods.map(metricsOf))).join("\n").split("\n");
    for (const query of queries) {
      // Prometheus adds `job`, and `up`.
      const labels = [...query.matchAll(/by \((.*?)\)/g)].flatMap(([, list]) => list.split(", "));
      labels.push(...(query.match(/\w+(?==~?")/g) ?? []));
      for (const metric of query.match(/\b(botscreen|process)_\w+/g) ?? []) {
        const sample = samples.find((line) => line.split(/[{ ]/)[0] === metric);
        assert.ok(sample, `nothing exports ${metric}`);
        const missing = labels.filter((label) => label !== "job" && !sample.includes(`${label}="`));
        assert.deepEqual(missing, [], `${sample} lacks labels of ${query}`);
      }
    }
  });
});

test("helm --wait waits for a desktop and a server's test, and fails at once on a stalled one of either", async () => {
  const folder = scratchFolder();
  mkdirSync(join(folder, "templates"));
  writeFileSync(join(folder, "Chart.yaml"), "{apiVersion: v2, name: agents, version: 1.0.0}");
  writeFileSync(join(folder, "templates/all.yaml"), "{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}");
  const helm = (name, ...objects) =>
    attempt("helm", ["install", name, folder, "--namespace", ns.name, "--wait", "--timeout=200s", "--values=-"], {
      input: JSON.stringify({ objects }),
    });
  const always = screenManifest("always", { geometry: "640x480", runPolicy: "Always" });
  const [onScreen, onServer, ...failures] = await Promise.all([
    helm("screen", always).then(async (outcome) => [outcome, await ns.get("botscreens", "always")]),
    helm("server", serverManifest("more", release)).then(async (outcome) => [
      outcome,
      await ns.get("packageservers", "more"),
    ]),
    helm("refused-screen", refusedScreen),
    helm("refused-server", refusedServer),
  ]);
  for (const [{ code, stderr }] of [onScreen, onServer]) assert.equal(code, 0, stderr);
  assert.deepEqual([onScreen[1].status.phase, onServer[1].status.phase], ["Running", "Ready"]);
  for (const { code, stderr } of failures) {
    assert.notEqual(code, 0);
    assert.match(stderr, /refused.* status: Failed/);
    assert.doesNotMatch(stderr, /deadline exceeded/);
  }
});

/** A JSON value as Lua source. */
function lua(value) {
  if (typeof value === "string") return `"${[...Buffer.from(value)].map((byte) => `\\${byte}`).join("")}"`;
  if (value === null) return "nil";
  if (typeof value !== "object") return String(value);
  const key = (name) => (Array.isArray(value) ? "" : `[${lua(name)}] = `);
  return `{${Object.entries(value).map(([name, each]) => key(name) + lua(each))}}`;
}

test("Argo CD's health checks read those statuses rightly, under Lua 5.1 with no libraries", async () => {
  const [{ data }] = await parseObjects(readFileSync(join(repo, "deploy/argocd/health.yaml"), "utf8"));
  const covered = new Set(seen.map(({ health, resource }) => `${resource.kind} ${health}`));
  assert.equal(covered.size, 6, "the tests above give each health of each kind");
  for (const { health, message, resource } of seen) {
    const input = `
      local check = assert(loadstring(${lua(data[`resource.customizations.health.botscreen.dev_${resource.kind}`])}))
      local health = setfenv(check, {obj = ${lua(resource)}, ipairs = ipairs})()
      print(health.status)
      print(health.message)`;
    const [status, said] = (await run("lua5.1", ["-"], { input })).split("\n");
    assert.equal(status, health, JSON.stringify(resource.status));
    assert.match(said, message);
  }
});
