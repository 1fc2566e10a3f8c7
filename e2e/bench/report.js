/** What every benchmark has: a way to print figures and targets, settings, and a clean-up. */
import { randomBytes } from "node:crypto";
import { Namespace } from "../lib/namespace.js";

export class Report {
  missed = 0;
  /** @type {(() => Promise<unknown>)[]} */
  #undo = [];
  /** @type {Promise<void> | undefined} */
  #cleaning;

  /** @type {(what: string, value: number, unit?: string) => void} */
  figure = (what, value, unit = "") => console.log(`          ${what}: ${Number(value.toFixed(1))} ${unit}`.trimEnd());

  /** @type {(what: string, summary: import("./samples.js").Summary, unit?: string) => void} */
  samples = (what, { median, p95, count }, unit = "ms") => {
    const [middle, high] = [median, p95].map((value) => `${value.toFixed(value < 10 ? 2 : 1)} ${unit}`);
    console.log(`          ${what}: median ${middle}, 95th percentile ${high}, ${count} samples`);
  };

  /** @type {(what: string, met: boolean) => void} */
  target = (what, met) => {
    if (!met) this.missed++;
    console.log(`  ${met ? "met   " : "MISSED"}  ${what}`);
  };

  /** @param {() => Promise<unknown>} undo run at the clean-up, before what was registered earlier */
  later(undo) {
    this.#undo.push(undo);
  }

  /** A namespace that lasts until the clean-up. */
  async namespace() {
    const namespace = new Namespace(`bench-${randomBytes(3).toString("hex")}`);
    this.later(() => namespace.kubectl(["delete", "namespace", namespace.name, "--ignore-not-found"]));
    return namespace.create();
  }

  /** It follows each benchmark, and an interrupt. */
  async cleanUp() {
    const undoAll = async () => {
      for (let undo = this.#undo.pop(); undo; undo = this.#undo.pop()) await undo().catch(console.error);
    };
    this.#cleaning ??= undoAll().finally(() => (this.#cleaning = undefined));
    await this.#cleaning;
  }
}

/**
 * Whole numbers above zero from a variable, as many as the default has.
 * @param {string} name
 * @param {number[]} defaults
 */
export function setting(name, ...defaults) {
  const numbers = process.env[name]?.split(",").map(Number) ?? defaults;
  if (numbers.length === defaults.length && numbers.every((each) => Number.isInteger(each) && each > 0)) return numbers;
  throw new Error(`${name} is "${process.env[name]}"; it must be like ${defaults}`);
}

/**
 * Does `work` for each item, at most `width` at a time.
 * @template T
 * @param {T[]} items
 * @param {number} width
 * @param {(item: T) => Promise<unknown>} work
 */
export async function inParallel(items, width, work) {
  const queue = items.values();
  const worker = async () => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: width }, worker));
}
