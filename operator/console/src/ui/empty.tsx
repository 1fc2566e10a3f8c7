import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { Spinner } from "./button.tsx";

/** Stands where content would be, and says why there is none. Without an icon, it is waiting. */
export function Empty(props: { icon?: LucideIcon; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      {props.icon ? <props.icon /> : <Spinner />}
      <h2>{props.title}</h2>
      {props.children}
    </div>
  );
}
