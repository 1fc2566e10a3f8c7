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

/**
 * The most memory that a pod's main process has had resident since it started, in MiB.
 * @param {any} pod
 */
export async function peakMemory(pod) {
  const script = `grep VmHWM "/proc/$(ctr tasks ls | awk -v id="$0" '$1 == id {print $2}')/status"`;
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
