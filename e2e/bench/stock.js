/** The baseline: a pod of the desktop's image that starts the desktop from a shell script. */

const env = { DISPLAY: ":1", HOME: "/profile", DBUS_SESSION_BUS_ADDRESS: "unix:path=/tmp/bus" };

/** A screen's folders that can be written to. */
const scratch = {
  volumes: [
    { name: "profile", emptyDir: {} },
    { name: "tmp", emptyDir: {} },
    { name: "shm", emptyDir: { medium: "Memory" } },
  ],
  volumeMounts: [
    { name: "profile", mountPath: "/profile" },
    { name: "tmp", mountPath: "/tmp" },
    { name: "shm", mountPath: "/dev/shm" },
  ],
};

/** A screen's defaults. */
export const resources = { requests: { cpu: "50m", memory: "256Mi" }, limits: { memory: "4Gi" } };

/** @param {{volumes: object[], volumeMounts: object[]}} [storage] */
export const stockPod = ({ volumes, volumeMounts } = scratch) => ({
  container: {
    image: "localhost/botscreen-baseline:latest",
    env: Object.entries(env).map(([name, value]) => ({ name, value })),
    readinessProbe: {
      exec: { command: ["xdotool", "search", "--onlyvisible", "--class", "xfce4-panel"] },
      periodSeconds: 1,
      timeoutSeconds: 5,
    },
    resources,
    volumeMounts,
  },
  spec: { volumes },
});

/**
 * Gives the pod once its panel shows.
 * @param {import("../lib/namespace.js").Namespace} namespace
 * @param {string} name
 */
export const startStock = (namespace, name) => namespace.pod(name, stockPod());
