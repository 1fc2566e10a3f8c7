// The gateway's messages. The protocol crate defines them, and docs/http-api.md describes them.

export interface ScreenId {
  namespace: string;
  name: string;
}

export type Access = "view" | "control";

export interface Screen extends ScreenId {
  phase: "Stopped" | "Starting" | "Running" | "Stopping" | "Blocked";
  reason: string | null;
  message: string | null;
  placement: "sandbox" | "gateway" | null;
  geometry: string;
  runPolicy: "OnDemand" | "Always" | "Suspended";
  lease: { holder: "agent" | "human"; person?: { id: string; name: string; since: string; connected: boolean } };
  help: { reason: string; since: string; expires: string } | null;
  viewers: number;
  botActiveSince: string | null;
  you?: { id: string; name: string; access: Access; holdsLease: boolean };
}

export interface TimelineEntry {
  id: number;
  time: string;
  kind: string;
  actor: string;
  summary: string;
}

export interface FileEntry {
  name: string;
  kind: "file" | "directory" | "link" | "other";
  size: number;
  modified: string;
}

export interface Directory {
  entries: FileEntry[];
  truncated: boolean;
}

export interface Link {
  url: string;
  access: Access;
  expires: string;
}

export const LIMITS = { noteChars: 1000, fileBytes: 1024 ** 3, timelineEntries: 1000, viewers: 8 };

export const keyOf = (id: ScreenId) => `${id.namespace}/${id.name}`;
