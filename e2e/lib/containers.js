/** Pods' processes, as the node sees them. */
import { read } from "./kubernetes.js";
import { inNode } from "./run.js";

/** @type {(pod: any) => string} */
const containerId = (pod) => pod.status.containerStatuses[0].containerID.replace("containerd://", "");

/**
 * Signals a pod's main process. Unlike a deletion, KILL gives it no chance to tidy up.
 * @param {any} pod
 * @param {"KILL" | "TERM" | "STOP" | "CONT"} signal
 */
export const signalPod = (pod, signal) => inNode(["ctr", "tasks", "kill", "--signal", signal, containerId(pod)]);

/** In the node's shell, the id of the main process of the container that `$0` names. */
const MAIN_PROCESS = `$(ctr tasks ls | awk -v id="$0" '$1 == id {print $2}')`;

/**
 * Runs a shell script as root, with the node's programs, in a pod's network namespace.
 * @param {any} pod
 * @param {string} script
 */
export const inPodNetwork = (pod, script) =>
  inNode(["sh", "-c", `nsenter --target "${MAIN_PROCESS}" --net sh -ec "$1"`, containerId(pod), script]);

/**
 * The most memory that a pod's main process has had resident since it started, in MiB.
 * @param {any} pod
 */
export async function peakMemory(pod) {
  const script = `grep VmHWM "/proc/${MAIN_PROCESS}/status"`;
  return Number((await inNode(["sh", "-c", script, containerId(pod)])).split(/\s+/)[1]) / 1024;
}

/**
 * The operator's pods that are not on their way out.
 * @param {"controller" | "gateway"} component
 * @returns {Promise<any[]>}
 */
export async function operatorPods(component) {
  const selector = `app.kubernetes.io/component=${component}`;
  const { items } = await read("pods", { namespace: "botscreen-system", selector });
  return items.filter((/** @type {any} */ pod) => !pod.metadata.deletionTimestamp);
}
