import { Copy, KeyRound } from "lucide-preact";
import type { ApiError } from "./gateway/api.ts";
import type { ScreenId } from "./gateway/types.ts";
import { Button } from "./ui/button.tsx";
import { Empty } from "./ui/empty.tsx";
import { writeLocal } from "./ui/local-clipboard.ts";
import { toast } from "./ui/toast.tsx";

/** How the person got here, which decides what to tell them if they may not come in. */
export type Arrival = "plain" | "spent-link" | "signed-out";

export function Copyable({ text, label }: { text: string; label: string }) {
  const copy = async () => {
    if (!(await writeLocal(text))) throw new Error("the browser did not allow it. Select the text and copy it.");
    toast("done", "Copied");
  };
  return (
    <div class="copyable">
      <code>{text}</code>
      <Button label={label} icon={Copy} look="quiet icon" onClick={copy} />
    </div>
  );
}

function explain(arrival: Arrival, refusal?: ApiError): [string, string] {
  if (arrival === "signed-out") return ["You are signed out", "This browser no longer has access to any screen."];
  if (arrival === "spent-link") return ["This link was used or has expired", "A link opens once, for a short time."];
  if (refusal && refusal.status !== 401) return ["You have no access here", refusal.message];
  return ["Sign in with a link", "This browser is not signed in, or its sign-in has run out."];
}

export function SignIn({ screen, arrival, refusal }: { screen?: ScreenId; arrival: Arrival; refusal?: ApiError }) {
  const [title, cause] = explain(arrival, refusal);
  const target = screen ? `${screen.name} -n ${screen.namespace}` : "NAME";
  return (
    <main class="centred">
      <Empty icon={KeyRound} title={title}>
        <p>{cause}</p>
        <p>Ask someone who has access to share a new link, or run:</p>
        <Copyable text={`kubectl botscreen open ${target}`} label="Copy the command" />
      </Empty>
    </main>
  );
}
