/**
 * A made-up shop whose sign-in needs a password and a one-time code. The session is a session cookie.
 * /shop/phone stands for the account owner's phone, and gives the latest code.
 */
import { randomInt, randomUUID } from "node:crypto";

const PASSWORD = "Fern&Moss-42";
const sessions = new Set();
let code;

const PRODUCTS = [
  ["🪴", "Desk fern", "Forgives a long weekend", 18, "#e2efdc"],
  ["🌵", "Meeting-room cactus", "Thrives on neglect", 12, "#f7ead2"],
  ["🌻", "Window sunflower", "Always in early", 9, "#fcf3c8"],
  ["🌴", "Lobby palm", "Two metres of welcome", 64, "#d9ecee"],
];

const STYLE = `
  * { box-sizing: border-box; margin: 0 }
  body { font: 17px/1.5 Inter, "Noto Sans", sans-serif; background: #faf8f2; color: #22301f }
  header { display: flex; gap: 30px; align-items: center; padding: 16px 48px; background: #24452c; color: #fff }
  header b { margin-right: auto; font-size: 22px }
  a { color: inherit; text-decoration: none }
  main { max-width: 1080px; margin: 36px auto; padding: 0 24px }
  h1 { font-size: 32px; line-height: 1.25 }
  p, small, th, footer { color: #62705e }
  ul { display: grid; grid-template-columns: repeat(4, 1fr); gap: 20px; margin-top: 28px; padding: 0; list-style: none }
  li, form, table { overflow: hidden; border-radius: 14px; background: #fff; box-shadow: 0 1px 4px #22301f26 }
  li figure { padding: 34px; font-size: 96px; line-height: 1.2; text-align: center }
  li div { display: grid; padding: 14px 18px }
  form { display: grid; gap: 16px; width: 420px; margin: auto; padding: 30px }
  form h1 { font-size: 26px }
  label { display: grid; gap: 4px; font-weight: 600 }
  input, button { padding: 10px 14px; border: 1px solid #b9c4b4; border-radius: 8px; font: inherit }
  input:focus { outline: 2px solid #3c7a49 }
  button { border: 0; background: #2f6a3c; color: #fff; font-weight: 600 }
  table { width: 100%; margin-top: 24px; border-collapse: collapse; text-align: left }
  td, th { padding: 15px 24px; border-bottom: 1px solid #eeebe0 }
  mark { padding: 4px 12px; border-radius: 14px; background: #e2efdc; color: #24452c; font-size: 15px }
  footer { font-size: 14px; text-align: center }`;

const layout = (title, account, content) => `<!doctype html><html lang="en"><meta charset="utf-8">
  <title>${title} · Fernwhistle</title><style>${STYLE}</style>
  <link rel="icon" href="data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'><text y='13' font-size='13'>🌿</text></svg>">
  <header><b>🌿 Fernwhistle</b><a href="/shop">Plants</a><a href="/shop/orders">Orders</a><span>${account}</span></header>
  <main>${content}</main><footer>Fernwhistle is a made-up shop. Nothing here is for sale.</footer>`;

const catalogue = `<h1>Plants for offices that never sleep</h1><p>Potted, watered and at your door by Friday.</p><ul>${PRODUCTS.map(
  ([picture, name, line, price, colour]) => `<li><figure style="background: ${colour}">${picture}</figure>
    <div><b>${name}</b><small>${line}</small><span>€${price}.00</span></div></li>`,
).join("")}</ul>`;

const askEmail = `<form method="post" action="/shop/confirm"><h1>Sign in</h1><p>Sign in to see your orders.</p>
  <label>Email <input name="email" type="email" autocomplete="off" required></label><button>Continue</button></form>`;

const askSecrets = (line) => `<form method="post" action="/shop/session"><h1>Confirm that it's you</h1><p>${line}</p>
  <label>Password <input name="password" type="password" autocomplete="off"></label>
  <label>One-time code <input name="code" inputmode="numeric" autocomplete="off"></label><button>Sign in</button></form>`;

const orders = `<h1>Your orders</h1><p>Welcome back. One parcel is on its way.</p><table>
  <tr><th>Order<th>Items<th>Total<th>Status
  <tr><td>FW-1042<td>🪴 6 desk ferns<td>€108.00<td><mark>Arrives on Friday</mark>
  <tr><td>FW-0987<td>🌴 1 lobby palm<td>€64.00<td>Delivered
  <tr><td>FW-0911<td>🌵 3 meeting-room cacti<td>€36.00<td>Delivered</table>`;

export default function shop(request, response, { url, body }) {
  const signedIn = sessions.has(/session=([\w-]+)/.exec(request.headers.cookie ?? "")?.[1]);
  const show = (title, content) =>
    response
      .writeHead(200, { "content-type": "text/html; charset=utf-8", "cache-control": "no-store" })
      .end(layout(title, signedIn ? "Signed in as office@example.com" : "Not signed in", content));
  const go = (location, headers) => response.writeHead(303, { location, ...headers }).end();

  switch (url.pathname) {
    case "/shop/phone":
      return response.end(code);
    case "/shop/orders":
      return signedIn ? show("Your orders", orders) : go("/shop/sign-in");
    case "/shop/sign-in":
      return show("Sign in", askEmail);
    case "/shop/confirm":
      code = String(randomInt(100_000, 1_000_000));
      return show("Confirm", askSecrets("We sent a code to the phone ending in 07."));
    case "/shop/session": {
      const form = new URLSearchParams(body.toString());
      if (form.get("password") !== PASSWORD || form.get("code") !== code) {
        return show("Confirm", askSecrets("The password or the code is wrong."));
      }
      const session = randomUUID();
      sessions.add(session);
      code = undefined;
      return go("/shop/orders", { "set-cookie": `session=${session}; Path=/shop; HttpOnly` });
    }
    default:
      return show("Plants", catalogue);
  }
}
