/** Looking at screenshots. */
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PNG } from "pngjs";
import { repo } from "./run.js";

/**
 * @typedef {[number, number, number]} Colour red, green and blue
 * @typedef {{x: number, y: number, width: number, height: number}} Area
 */

export class Picture {
  /** @param {Buffer | string} png its bytes, or those in base64 */
  constructor(png) {
    this.png = typeof png === "string" ? Buffer.from(png, "base64") : png;
    const { width, height, data } = PNG.sync.read(this.png);
    this.width = width;
    this.height = height;
    this.rgba = data;
  }

  /** @type {(x: number, y: number) => Colour} */
  pixel = (x, y) => {
    const at = (y * this.width + x) * 4;
    return [this.rgba[at], this.rgba[at + 1], this.rgba[at + 2]];
  };

  /**
   * The smallest area that holds every pixel of a colour, with its centre and their count; null if there is none.
   * @param {Colour} colour
   */
  find([red, green, blue], tolerance = 8) {
    let [left, top, right, bottom, count] = [this.width, this.height, 0, 0, 0];
    for (let y = 0, at = 0; y < this.height; y++) {
      for (let x = 0; x < this.width; x++, at += 4) {
        if (Math.abs(this.rgba[at] - red) > tolerance) continue;
        if (Math.abs(this.rgba[at + 1] - green) > tolerance || Math.abs(this.rgba[at + 2] - blue) > tolerance) continue;
        left = Math.min(left, x);
        right = Math.max(right, x);
        top = Math.min(top, y);
        bottom = y;
        count++;
      }
    }
    if (count === 0) return null;
    const centre = [(left + right) >> 1, (top + bottom) >> 1];
    return { x: left, y: top, width: right - left + 1, height: bottom - top + 1, centre, count };
  }

  /**
   * How many different colours an area has.
   * @param {Area} [area]
   */
  colours({ x, y, width, height } = { x: 0, y: 0, width: this.width, height: this.height }) {
    const seen = new Set();
    for (let row = y; row < y + height; row++) {
      for (let column = x; column < x + width; column++)
        seen.add(this.rgba.readUInt32BE((row * this.width + column) * 4));
    }
    return seen.size;
  }

  /**
   * Writes it to .local/screenshots/NAME.png, for a person to look at.
   * @param {string} name
   */
  save(name) {
    const folder = join(repo, ".local/screenshots");
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${name}.png`), this.png);
    return this;
  }
}
