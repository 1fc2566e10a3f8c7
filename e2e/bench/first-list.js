/** Runs in a pod: starts an MCP server by the command in its arguments, and prints when it listed which tools. */
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const began = performance.now();
const [program, ...args] = process.argv.slice(1);
const server = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"], detached: true });
/** @param {object} message */
const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

const clientInfo = { name: "bench", version: "1" };
send({ id: 1, method: "initialize", params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo } });
for await (const line of createInterface({ input: server.stdout })) {
  const { id, result } = JSON.parse(line);
  if (id === 1) {
    send({ method: "notifications/initialized" });
    send({ id: 2, method: "tools/list" });
  } else if (id === 2) {
    const ms = performance.now() - began;
    console.log(JSON.stringify({ ms, tools: result.tools.map((/** @type {any} */ tool) => tool.name) }));
    process.kill(-Number(server.pid), "SIGKILL");
  }
}
