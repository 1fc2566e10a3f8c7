/** CDP clients of a screen's browser. It is apart from index.js because they take a second to load. */
import { once } from "node:events";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";

const timeout = 120_000;

/**
 * Playwright, until the test ends.
 * @param {import("node:test").TestContext} test
 * @param {string} url
 */
export async function connectPlaywright(test, url) {
  const browser = await chromium.connectOverCDP(url, { timeout });
  test.after(() => browser.close());
  const [context] = browser.contexts();
  context.setDefaultTimeout(timeout);
  return { browser, context };
}

/**
 * Puppeteer, until the test ends.
 * @param {import("node:test").TestContext} test
 * @param {string} url
 */
export async function connectPuppeteer(test, url) {
  const browser = await puppeteer.connect({ browserWSEndpoint: url.replace(/^http/, "ws") });
  test.after(() => browser.disconnect());
  return browser;
}

/**
 * A bare CDP socket, until the test ends.
 * @param {{after: (undo: () => void) => void}} test
 * @param {import("./gateway.js").Caller} bot
 */
export async function connectSocket(test, bot, path = "/cdp") {
  const socket = await bot.socket(path);
  test.after(() => socket.terminate());
  /** @type {Map<number, (reply: any) => void>} */
  const waiting = new Map();
  /** @type {any[]} */
  const events = [];
  socket.on("message", (data) => {
    const message = JSON.parse(data.toString());
    if ("id" in message) waiting.get(message.id)?.(message);
    else events.push(message);
  });
  // A socket that is cut in the middle of a write fails before it closes.
  socket.on("error", () => {});
  /** @type {Promise<{code: number, reason: string}>} */
  const closed = new Promise((resolve) =>
    socket.once("close", (code, reason) => resolve({ code, reason: `${reason}` })),
  );
  socket.resume();

  /**
   * Gives the command's result, or throws its error.
   * @param {string} method
   * @param {object} [params]
   * @param {string} [sessionId]
   */
  async function send(method, params, sessionId) {
    const id = waiting.size + 1;
    const answered = new Promise((resolve) => waiting.set(id, resolve));
    socket.send(JSON.stringify({ id, method, params, sessionId }));
    const cut = closed.then(({ code, reason }) => ({ error: { message: `closed with ${code} ${reason}` } }));
    const reply = await Promise.race([answered, cut]);
    if (reply.error) throw new Error(reply.error.message);
    return reply.result;
  }

  async function close() {
    socket.close();
    await once(socket, "close");
  }

  return { socket, send, events, closed, close };
}

/** Lists the ids of a pod's Chromium processes. Only the main ones have no `--type`. */
const mainProcesses = `for process in /proc/[0-9]*; do
  case "$(tr '\\0' ' ' <$process/cmdline 2>/dev/null)" in
    *--type=*) ;;
    /usr/lib/chromium/chromium\\ *) echo "\${process#/proc/}" ;;
  esac
done`;

/**
 * The process ids of the Chromiums in a screen's pod.
 * @param {import("./screen.js").Screen} screen
 */
export async function chromiums(screen) {
  return (await screen.sh(mainProcesses)).split(/\s+/).filter(Boolean);
}

/**
 * Kills a screen's Chromium and its helpers at once, with no chance to write anything.
 * @param {import("./screen.js").Screen} screen
 */
export function killChromium(screen) {
  return screen.sh(`kill -KILL -$(${mainProcesses})`);
}
