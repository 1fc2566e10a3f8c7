/** What a desktop costs while nothing happens: memory against a stock desktop, processor time, and its image. */
import { setTimeout as sleep } from "node:timers/promises";
import { inNode } from "../../lib/run.js";
import { createScreen } from "../../lib/screen.js";
import { setting } from "../report.js";
import { startStock } from "../stock.js";

const MOST_MEMORY = 0.8;
/** Of one core. */
const MOST_PROCESSOR = 0.001;
/** Programs go on loading for a moment after the desktop shows. */
const SETTLE_MS = 10_000;

/** All that descends from PID 1. What `kubectl exec` or a probe runs has no parent in the pod. */
const PROCESSES = `ps -e -o pid=,ppid= | awk '{ parent[$1] = $2 }
  END { for (pid in parent) { for (up = pid; up > 1; up = parent[up]); if (up == 1) print pid } }'`;

/**
 * @param {import("../../lib/namespace.js").Namespace} namespace
 * @param {string} pod
 * @returns {Promise<{name: string, mebibytes: number, nanoseconds: number}[]>}
 */
async function processes(namespace, pod) {
  const script = `for pid in $(${PROCESSES}); do cd /proc/$pid &&
    echo $(cat comm) $(awk '/^RssAnon/ { print $2 }' status) $(cut -d' ' -f1 task/*/schedstat); done`;
  return (await namespace.sh(pod, script)).split("\n").map((line) => {
    const [name, kibibytes, ...threads] = line.split(" ");
    return { name, mebibytes: Number(kibibytes) / 1024, nanoseconds: sum(threads.map(Number)) };
  });
}

/** @type {(values: number[]) => number} */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {import("../report.js").Report} report */
export default async function idle(report) {
  const [seconds] = setting("IDLE", 30);
  const namespace = await report.namespace();
  const screen = await createScreen(namespace, "ours");
  await (await screen.bot()).get("/screenshot");
  await startStock(namespace, "stock");
  const { metadata, spec } = await screen.pod();
  await sleep(SETTLE_MS);

  const before = await processes(namespace, metadata.name);
  await sleep(seconds * 1000);
  const [ours, stock] = await Promise.all([metadata.name, "stock"].map((pod) => processes(namespace, pod)));

  const [memory, baseline] = Object.entries({ ours, stock }).map(([whose, all]) => {
    const parts = all.filter((each) => each.mebibytes >= 1).map((each) => `${each.name} ${each.mebibytes.toFixed(1)}`);
    const total = sum(all.map((each) => each.mebibytes));
    report.figure(`${whose}, anonymous memory`, total, `MiB (${parts.join(", ")})`);
    return total;
  });
  const ratio = memory / baseline;
  report.target(`at most ${MOST_MEMORY} times a stock desktop's memory: ${ratio.toFixed(2)}`, ratio <= MOST_MEMORY);

  const [began, ended] = [before, ours].map((all) => sum(all.map((each) => each.nanoseconds)));
  for (const { name, nanoseconds } of ours) {
    const used = (nanoseconds - (before.find((each) => each.name === name)?.nanoseconds ?? 0)) / 1e6;
    if (used >= 1) report.figure(`${name}, processor time in ${seconds} s`, used, "ms");
  }
  const share = (ended - began) / 1e9 / seconds;
  report.target(`under ${100 * MOST_PROCESSOR}% of a core: ${(100 * share).toFixed(3)}%`, share < MOST_PROCESSOR);

  const image = await inNode(["ctr", "images", "list", `name=="${spec.containers[0].image}"`]);
  const [, size, unit] = image.match(/([\d.]+) ([MG]iB)/) ?? [];
  report.figure("the desktop's image, uncompressed", Number(size) * (unit === "GiB" ? 1024 : 1), "MiB");
}
