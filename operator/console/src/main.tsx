// The web console.
//
//   address ─> route ─> app ─┬─> list/    <─ event stream of all screens, previews
//   ticket ──> cookie        └─> screen/  <─ event stream of one screen, files
//                                  └─> live/  <─> VNC over a WebSocket, clipboard
//
// A button only sends a request. What the page shows comes from gateway/feed.ts alone.

import { render } from "preact";
import { App } from "./app.tsx";
import { takeRoute } from "./route.ts";

render(<App first={takeRoute()} />, document.getElementById("app") as HTMLElement);
