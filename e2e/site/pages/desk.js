/**
 * A page that only a person should see or touch. /desk?turn=N signs in as N, is magenta and records each click
 * as `intruded`, until /desk/leave?turn=N is fetched. From then on it is white and records clicks as `clicked`.
 */
const left = new Set();

const page = (turn) => `<!doctype html><title>Desk</title><script src="/record.js"></script>
  <body style="background: #f0f"><script type="module">
    let click = "intruded";
    onmousedown = () => record(click, ${turn});
    while (!(await fetch("/desk/left?turn=${turn}")).ok) await new Promise((done) => setTimeout(done, 200));
    click = "clicked";
    document.body.style.background = "#fff";
    record("left", ${turn});
  </script>`;

export default function desk(_request, response, { url }) {
  const turn = Number(url.searchParams.get("turn"));
  const headers = { "content-type": "text/html", "cache-control": "no-store" };
  if (url.pathname === "/desk/leave") left.add(turn);
  if (url.pathname !== "/desk") return response.writeHead(left.has(turn) ? 200 : 404, headers).end();
  const cookies = [`lasting=${turn}; Path=/; HttpOnly; Max-Age=86400`, `session=${turn}; Path=/; HttpOnly`];
  response.writeHead(200, { ...headers, "set-cookie": cookies }).end(page(turn));
}
