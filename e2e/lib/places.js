/** Each place where a screen can live, described so that one suite of tests can run against them all. */
import assert from "node:assert/strict";
import { apptainerImage, engine, resetConnections, sandboxImage } from "./sandboxes.js";

/**
 * @typedef {import("./screen.js").Screen} Screen
 * @typedef {import("./sandboxes.js").Sandboxes} Sandboxes
 * @typedef {(script: string) => Promise<string>} Shell
 *
 * @typedef {object} Place
 * @property {object} spec what puts a screen there
 * @property {string} workspace as `inTerminal`, or else `beside`, sees it
 * @property {number[]} ports that listen there while the desktop runs
 * @property {Shell} beside runs a script where the desktop's processes and ports can be seen
 * @property {Shell} [inTerminal] runs one as the bot's terminal would
 * @property {() => Promise<string[]>} leftovers what still runs there for the screen
 * @property {() => Promise<void>} [resetConnections] if it is remote
 */

// Longer than any break that a test makes, and short enough that a failed test leaves no desktop for long.
const disconnectTimeout = "3m";

/** @type {(screen: Screen) => Omit<Place, "spec">} */
const pod = (screen) => ({
  workspace: "/workspace",
  ports: [7443],
  beside: (script) => screen.sh(script),
  leftovers: async () =>
    (await screen.namespace.list("pods", `botscreen.dev/screen=${screen.name}`)).map((each) => each.metadata.name),
});

/** @type {Record<string, (screen: Screen, sandboxes: Sandboxes) => Promise<Place>>} */
export const places = {
  async docker(screen, sandboxes) {
    const docker = { host: engine, secretName: "docker", image: sandboxImage, disconnectTimeout };
    /** @type {Shell} */
    const inContainer = async (script) => {
      const containers = await sandboxes.createdFor(screen.name);
      assert.equal(containers.length, 1);
      return containers[0].sh(script);
    };
    return {
      spec: { terminal: { backend: "docker", docker } },
      workspace: "/workspace",
      ports: [],
      beside: inContainer,
      inTerminal: inContainer,
      leftovers: async () => (await sandboxes.createdFor(screen.name)).map((container) => container.name),
      resetConnections: () => resetConnections(screen),
    };
  },

  async ssh(screen, sandboxes) {
    const host = await sandboxes.sshHost("ssh");
    const workspace = "/home/agent/my work's $HOME";
    /** @type {Shell} */
    const asUser = (script) => host.sh(script, host.login.user);
    return {
      spec: { terminal: { backend: "ssh", ssh: { ...host.login, workspace, disconnectTimeout } } },
      workspace,
      ports: [22],
      beside: asUser,
      inTerminal: asUser,
      leftovers: () => host.desktopProcesses(),
      resetConnections: () => resetConnections(screen, host),
    };
  },

  async singularity(screen, sandboxes) {
    const host = await sandboxes.sshHost("singularity");
    // So the desktop can run nowhere but in the container.
    await host.sh("rm /usr/bin/Xtigervnc");
    const singularity = { ...host.login, image: apptainerImage, disconnectTimeout };
    /** @type {Shell} */
    const inInstance = async (script) => {
      const instances = await host.instances();
      assert.equal(instances.length, 1);
      return host.apptainer("exec", `instance://${instances[0]}`, "sh", "-c", script);
    };
    return {
      spec: { terminal: { backend: "singularity", singularity } },
      workspace: "/workspace",
      ports: [22],
      beside: inInstance,
      inTerminal: inInstance,
      leftovers: async () => [...(await host.instances()), ...(await host.desktopProcesses())],
      resetConnections: () => resetConnections(screen, host),
    };
  },

  "sandbox-pod": async (screen) => ({
    ...pod(screen),
    spec: {
      terminal: {
        backend: "kubernetes",
        kubernetes: { image: "localhost/botscreen-site:latest", imagePullPolicy: "Never" },
      },
    },
    inTerminal: async (script) =>
      screen.namespace.kubectl(["exec", (await screen.pod()).metadata.name, "-c", "shell", "--", "sh", "-c", script]),
  }),

  "open-pod": async (screen) => ({ ...pod(screen), spec: { placement: "gateway", autoStart: true } }),
};
