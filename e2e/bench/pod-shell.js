/** One shell that stays open in a pod and times commands by the pod's own clock, so kubectl's cost never counts. */
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

/**
 * Gives a function that runs a line of bash, and gives its milliseconds and what it printed. One runs at a time.
 * @param {import("./report.js").Report} report
 * @param {any} pod
 */
export function openShell(report, { metadata }) {
  const args = ["--namespace", metadata.namespace, "exec", "--stdin", metadata.name, "--", "bash"];
  const shell = spawn("kubectl", args, { stdio: ["pipe", "pipe", "inherit"] });
  report.later(async () => shell.kill());
  const lines = createInterface({ input: shell.stdout })[Symbol.asyncIterator]();

  /** @param {string} command */
  return async (command) => {
    const timing = `began=$EPOCHREALTIME; { ${command}; } </dev/null >/tmp/printed; status=$? ended=$EPOCHREALTIME`;
    shell.stdin.write(`${timing}; echo $status $began $ended $(base64 --wrap=0 /tmp/printed)\n`);
    const { value = "1" } = await lines.next();
    const [status, began, ended, printed = ""] = value.split(" ");
    if (status !== "0") throw new Error(`in ${metadata.name}, this ended with ${status}: ${command}`);
    return { ms: (Number(ended) - Number(began)) * 1000, printed: Buffer.from(printed, "base64") };
  };
}
