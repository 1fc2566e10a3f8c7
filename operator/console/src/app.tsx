import { WifiOff } from "lucide-preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { useFollow } from "./follow.ts";
import { ApiError, messageOf, send } from "./gateway/api.ts";
import { useFeed } from "./gateway/feed.ts";
import { keyOf, type Screen, type ScreenId } from "./gateway/types.ts";
import { ListPage } from "./list/page.tsx";
import { type Route, takeRoute } from "./route.ts";
import { ScreenPage } from "./screen/page.tsx";
import { type Arrival, SignIn } from "./sign-in.tsx";
import { needsHelp } from "./standing.tsx";
import { TopBar, useTheme } from "./top-bar.tsx";
import { Button } from "./ui/button.tsx";
import { Empty } from "./ui/empty.tsx";
import { usePreference } from "./ui/preference.ts";
import { Toasts } from "./ui/toast.tsx";

export function App({ first }: { first: Route }) {
  const [route, setRoute] = useState(first);
  const [arrival, setArrival] = useState<Arrival>("plain");
  const theme = useTheme();
  useLayoutEffect(() => {
    const navigate = () => setRoute(takeRoute());
    addEventListener("hashchange", navigate);
    return () => removeEventListener("hashchange", navigate);
  }, []);

  const spent = (how: Arrival) => {
    setArrival(how);
    setRoute((now) => ({ screen: now.screen }));
  };
  const signOut = async () => {
    await send("DELETE", "/v1/session");
    setArrival("signed-out");
  };

  return (
    <>
      {route.ticket ? (
        <Ticket key={route.ticket} ticket={route.ticket} onSpent={spent} />
      ) : arrival === "signed-out" ? (
        <SignIn screen={route.screen} arrival={arrival} />
      ) : (
        <Console screen={route.screen} arrival={arrival} theme={theme} signOut={signOut} />
      )}
      <Toasts />
    </>
  );
}

/** Spends a link's ticket. A refused one is no dead end yet: this browser may be signed in already. */
function Ticket({ ticket, onSpent }: { ticket: string; onSpent: (how: Arrival) => void }) {
  const [problem, setProblem] = useState("");
  const spend = async () => {
    try {
      await send("POST", "/v1/session", { ticket });
      onSpent("plain");
    } catch (error) {
      if (error instanceof ApiError && [400, 401].includes(error.status)) onSpent("spent-link");
      else setProblem(messageOf(error));
    }
  };
  useEffect(() => void spend(), []);
  return (
    <main class="centred">
      {problem ? (
        <Empty icon={WifiOff} title="Could not sign in">
          <p>{problem}</p>
          <Button label="Try again" look="primary" onClick={spend} />
        </Empty>
      ) : (
        <Empty title="Signing in…" />
      )}
    </main>
  );
}

interface Props {
  screen?: ScreenId;
  arrival: Arrival;
  theme: ReturnType<typeof useTheme>;
  signOut: () => Promise<void>;
}

function Console({ screen, arrival, theme, signOut }: Props) {
  const [follow, setFollow] = usePreference("follow", ["off", "on"]);
  // A screen's page has the tab's one stream, so the list is polled there.
  const list = useFeed<{ screens: Screen[] }>({
    url: "/v1/screens",
    stream: screen ? undefined : { url: "/v1/screens", event: "screens" },
    pollMs: follow === "on" ? 2000 : 10_000,
  });
  const screens = list.state === "live" ? list.value.screens : undefined;
  useFollow(screens, follow === "on");

  const asking = screens?.filter(needsHelp) ?? [];
  useEffect(() => {
    document.title = `${asking.length ? `(${asking.length}) ` : ""}${screen ? `${screen.name} · ` : ""}BotScreen`;
  }, [asking.length, screen?.name]);

  if (list.state === "refused" && (list.error.status === 401 || !screen)) {
    return <SignIn screen={screen} arrival={arrival} refusal={list.error} />;
  }
  return (
    <>
      <TopBar
        screens={screens ?? []}
        asking={screen ? asking.filter((other) => keyOf(other) !== keyOf(screen)) : []}
        follow={follow === "on"}
        setFollow={(on) => setFollow(on ? "on" : "off")}
        theme={theme}
        signOut={signOut}
      />
      {screen ? <ScreenPage key={keyOf(screen)} id={screen} arrival={arrival} /> : <ListPage feed={list} />}
    </>
  );
}
