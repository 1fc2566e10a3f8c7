/** Many desktops run at once, and each answers for itself. */
import assert from "node:assert/strict";
import { createScreen } from "../../lib/screen.js";
import { inParallel, setting } from "../report.js";

/** @param {import("../report.js").Report} report */
export default async function desktops(report) {
  const [count] = setting("DESKTOPS", 20);
  const namespace = await report.namespace();
  /** @type {import("../../lib/gateway.js").Caller[]} */
  const bots = [];
  const began = performance.now();
  await inParallel([...Array(count).keys()], 4, async (number) => {
    const bot = await (await createScreen(namespace, `desktop-${number}`)).bot();
    await bot.post("/start").then(
      () => bots.push(bot),
      (error) => console.error(`desktop-${number} did not start: ${error.message}`),
    );
  });
  report.figure(`until ${bots.length} were running`, (performance.now() - began) / 1000, "s");

  const pods = async () => (await namespace.list("pods")).map(({ metadata }) => metadata.uid);
  const before = await pods();
  const asked = performance.now();
  const answers = await Promise.allSettled(
    bots.map(async (bot, number) => {
      const coordinate = [100 + number, 200];
      await bot.act({ action: "mouse_move", coordinate });
      const png = await bot.get("/screenshot");
      assert.deepEqual([png.readUInt32BE(16), png.readUInt32BE(20)], [1440, 900]);
      assert.deepEqual((await bot.act({ action: "cursor_position" })).results[0].coordinate, coordinate);
    }),
  );
  report.figure("until all had answered three calls", (performance.now() - asked) / 1000, "s");
  for (const answer of answers) if (answer.status === "rejected") console.error(answer.reason);
  assert.deepEqual(await pods(), before, "no pod was replaced meanwhile");
  const answering = answers.filter(({ status }) => status === "fulfilled").length;
  report.target(`${count} desktops run at once, each answering: ${answering} do`, answering === count);
}
