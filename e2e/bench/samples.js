/** Measuring several contestants in turn, so that whatever else the machine does falls on all alike. */

/**
 * @typedef {{median: number, p95: number, count: number}} Summary
 * @typedef {(round: number) => Promise<number>} Sampler does the work once, checks it, and gives the milliseconds that count
 */

/**
 * The 95th percentile is by nearest rank, so with fewer than 20 values it is the largest.
 * @param {number[]} values
 * @returns {Summary}
 */
export function summarise(values) {
  if (values.length === 0) throw new Error("there are no samples");
  const sorted = values.toSorted((a, b) => a - b);
  const count = sorted.length;
  const median = (sorted[(count - 1) >> 1] + sorted[count >> 1]) / 2;
  return { median, p95: sorted[Math.ceil(count * 0.95) - 1], count };
}

/**
 * Takes `rounds` samples of each, and each round begins with another. The warm-up's rounds are not counted.
 * @template {string} Name
 * @param {number} rounds
 * @param {Record<Name, Sampler>} samplers
 * @param {{warmUp?: number, only?: Partial<Record<NoInfer<Name>, number>>}} [options] `only` gives a slow one fewer samples, spread evenly
 * @returns {Promise<Record<Name, Summary>>}
 */
export async function inTurn(rounds, samplers, { warmUp = 1, only = {} } = {}) {
  const names = /** @type {Name[]} */ (Object.keys(samplers));
  const taken = new Map(names.map((name) => [name, /** @type {number[]} */ ([])]));
  for (let round = 0; round < warmUp + rounds; round++) {
    const first = round % names.length;
    for (const name of [...names.slice(first), ...names.slice(0, first)]) {
      const values = taken.get(name) ?? [];
      if (round < warmUp) await samplers[name](round);
      else if (values.length * rounds <= (round - warmUp) * (only[name] ?? rounds)) {
        values.push(await samplers[name](round));
      }
    }
  }
  const summaries = [...taken].map(([name, values]) => [name, summarise(values)]);
  return Object.fromEntries(summaries);
}

/**
 * The milliseconds that `work` took, and its result.
 * @template T
 * @param {() => Promise<T>} work
 * @returns {Promise<[number, T]>}
 */
export async function timed(work) {
  const began = performance.now();
  const result = await work();
  return [performance.now() - began, result];
}
