/** Reads from the API server directly: tests poll, and each run of kubectl costs a tenth of a second of CPU. */
import { once } from "node:events";
import https from "node:https";
import { text } from "node:stream/consumers";
import { kubectl } from "./run.js";

/** @type {Record<string, string>} */
const groups = {
  botscreens: "apis/botscreen.dev/v1alpha1",
  deployments: "apis/apps/v1",
  leases: "apis/coordination.k8s.io/v1",
  networkpolicies: "apis/networking.k8s.io/v1",
  packageservers: "apis/botscreen.dev/v1alpha1",
  poddisruptionbudgets: "apis/policy/v1",
  rolebindings: "apis/rbac.authorization.k8s.io/v1",
  roles: "apis/rbac.authorization.k8s.io/v1",
};

const config = JSON.parse(await kubectl(["config", "view", "--minify", "--raw", "--output", "json"]));
const { cluster, name } = config.clusters[0];
const { user } = config.users[0];
if (name !== "botscreen") throw new Error(`KUBECONFIG names the cluster "${name}"; run the tests with make test`);

const agent = new https.Agent({
  keepAlive: true,
  ca: Buffer.from(cluster["certificate-authority-data"], "base64"),
  cert: Buffer.from(user["client-certificate-data"], "base64"),
  key: Buffer.from(user["client-key-data"], "base64"),
});

/**
 * Sends one request, and gives the answer as a stream.
 * @param {string} method a PATCH is a merge
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<import("node:http").IncomingMessage>}
 */
export async function send(method, path, body) {
  const headers = { "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json" };
  const request = https.request(new URL(path, cluster.server), { method, headers, agent });
  const [response] = await once(request.end(body && JSON.stringify(body)), "response");
  return response;
}

/**
 * Gives an object or a list, or null if there is no such object.
 * @param {string} plural such as `pods`
 * @param {{namespace?: string, name?: string, selector?: string}} [which]
 * @returns {Promise<any>}
 */
export async function read(plural, { namespace, name, selector } = {}) {
  const path = [groups[plural] ?? "api/v1", namespace && `namespaces/${namespace}`, plural, name].filter(Boolean);
  const url = new URL(path.join("/"), cluster.server);
  if (selector) url.searchParams.set("labelSelector", selector);
  const [response] = await once(https.get(url, { agent }), "response");
  const body = await text(response);
  if (response.statusCode === 200) return JSON.parse(body);
  // A missing object's status names it; that of a kind that does not exist, such as `pod`, does not.
  if (response.statusCode === 404 && name && body.includes(`"name":"${name}"`)) return null;
  throw new Error(`GET ${url.pathname} answered ${response.statusCode}: ${body}`);
}

/**
 * Sends one request, and gives the answer parsed. A refusal is an error.
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function callApi(method, path, body) {
  const response = await send(method, path, body);
  const answer = await text(response);
  if (Number(response.statusCode) >= 300)
    throw new Error(`${method} ${path} answered ${response.statusCode}: ${answer}`);
  return JSON.parse(answer);
}

/**
 * @param {any} resource
 * @param {string} type
 * @returns {{status: string, reason: string, message: string} | undefined}
 */
export const condition = (resource, type) =>
  resource?.status?.conditions?.find((/** @type {{type: string}} */ each) => each.type === type);
