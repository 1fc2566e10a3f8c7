/**
 * Runs the named benchmarks, or all. Each is a file in ./cases whose default export takes a {@link Report}.
 * docs/performance.md has the methods.
 */
import { readdirSync } from "node:fs";
import { availableParallelism, cpus, totalmem } from "node:os";
import { operatorPods } from "../lib/containers.js";
import { Report } from "./report.js";

const known = readdirSync(new URL("cases", import.meta.url)).map((file) => file.replace(/\.js$/, ""));
const chosen = process.argv.length > 2 ? process.argv.slice(2) : known;
const unknown = chosen.filter((name) => !known.includes(name));
if (unknown.length > 0) {
  console.error(`there is no benchmark ${unknown.join(" or ")}; there are: ${known.join(", ")}`);
  process.exit(2);
}

const [controller] = await operatorPods("controller");
console.log(`${availableParallelism()} cores (${cpus()[0].model}), ${Math.round(totalmem() / 2 ** 30)} GiB`);
console.log(controller.spec.containers[0].image);

const report = new Report();
process.once("SIGINT", async () => {
  console.error("\nCleaning up; interrupt again to leave it.");
  await report.cleanUp();
  process.exit(130);
});
for (const name of chosen) {
  console.log(`\n${name}`);
  try {
    await (await import(`./cases/${name}.js`)).default(report);
  } catch (error) {
    console.error(error);
    report.target(`${name} runs to its end`, false);
  } finally {
    await report.cleanUp();
  }
}
console.log(report.missed === 0 ? "\nEvery target was met." : `\nTargets missed: ${report.missed}`);
process.exit(report.missed === 0 ? 0 : 1);
