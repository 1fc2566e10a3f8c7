/** Random choices that a seed repeats. */
import { createHash } from "node:crypto";

/**
 * Gives a function that draws from a list without putting back, and starts again when all is drawn.
 * So even a short run has every choice.
 * @template T
 * @param {string} seed
 * @param {T[]} choices
 */
export function deck(seed, choices) {
  /** @type {T[]} */
  const left = [];
  let draws = 0;
  return () => {
    if (left.length === 0) left.push(...choices);
    const number = createHash("sha256").update(`${seed} ${choices} ${draws++}`).digest().readUInt32BE();
    return left.splice(number % left.length, 1)[0];
  };
}
