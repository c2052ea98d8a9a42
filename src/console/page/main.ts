import type { ResourcePage, ShardRow, Traffic } from "../api.ts";
import { faint, html, show, table } from "./dom.ts";
import { flowPicture } from "./flows.ts";

const REFRESH_MS = 2000;
const MOST_COLLECTORS = 50;

const searchBox = document.getElementById("search") as HTMLInputElement;
/** The resources whose conditions are unfolded, which must survive a redraw. */
const unfolded = new Set<string>();

function drawTraffic({ flows, targets, notes }: Traffic): void {
  show("flows", ...flowPicture(flows));
  show("notes", ...notes.map(faint));
  const fullest = targets.toSorted((a, b) => b.targets - a.targets).slice(0, MOST_COLLECTORS);
  const rows = fullest.map(({ allocator, collector, targets: count }) => [
    allocator,
    collector,
    [html("meter", { value: count, max: fullest[0]?.targets || 1 }), String(count)],
  ]);
  show(
    "targets",
    table(["Allocator", "Collector", "Targets"], rows, "No target allocator is running."),
    ...(targets.length > rows.length ? [faint(`The ${rows.length} fullest of ${targets.length} collectors.`)] : []),
  );
}

function drawShards(shards: readonly ShardRow[]): void {
  const rows = shards.map(({ selector, replica, holds }) => [selector, replica, holds]);
  show("shards", table(["Work", "Replica", "Holds"], rows, "The work is not split among replicas."));
}

function countButton(state: string, count: number): HTMLElement {
  const attributes = { type: "button", class: state, title: "List only these" };
  const button = html("button", attributes, `${count.toLocaleString("en")} ${state}`);
  button.addEventListener("click", () => {
    searchBox.value = state;
    searchBox.dispatchEvent(new Event("input"));
    searchBox.focus();
  });
  return button;
}

function drawResources({ counts, matching, items, notes }: ResourcePage): void {
  show("caveats", ...notes.map((note) => html("p", { class: "Warning" }, note)));
  show("counts", ...Object.entries(counts).map(([state, count]) => countButton(state, count)));
  show(
    "matching",
    matching > items.length ? `the first ${items.length} of ${matching.toLocaleString("en")}` : String(matching),
  );
  const rows = items.map(({ kind, namespace = "", name, state, message, conditions }) => {
    const id = `${kind} ${namespace}/${name}`;
    const lines = conditions.map(({ type, status, reason, message: text }) =>
      faint(`${type}=${status} (${reason}) ${text}`),
    );
    const details = html(
      "details",
      unfolded.has(id) ? { open: "" } : {},
      html("summary", {}, message),
      ...lines,
    ) as HTMLDetailsElement;
    details.addEventListener("toggle", () => (details.open ? unfolded.add(id) : unfolded.delete(id)));
    return [
      html("span", { class: state }, state),
      kind,
      ...[namespace, name].map((text) => html("span", { class: "name" }, text)),
      details,
    ];
  });
  show(
    "resources",
    table(["State", "Kind", "Namespace", "Name", "Message"], rows, "No resource matches."),
    ...(matching > rows.length
      ? [faint(`And ${(matching - rows.length).toLocaleString("en")} more. Narrow the search to see them.`)]
      : []),
  );
}

/** Keeps one part of the page current, and returns a function that refreshes it at once. */
function keepDrawn<T>(path: () => string, draw: (value: T) => void): () => Promise<void> {
  let drawn: string | undefined;
  const refresh = async (): Promise<void> => {
    const asked = path();
    try {
      const response = await fetch(asked);
      const text = await response.text();
      if (!response.ok) throw new Error(text);
      show("connection");
      // Redrawing what has not changed would drop the reader's selection.
      if (asked !== path() || text === drawn) return;
      drawn = text;
      draw(JSON.parse(text));
    } catch (error) {
      show("connection", `Not updating: ${(error as Error).message}`);
    }
  };
  const loop = (): void => void refresh().then(() => setTimeout(loop, REFRESH_MS));
  loop();
  return refresh;
}

keepDrawn(() => "api/traffic", drawTraffic);
keepDrawn(() => "api/shards", drawShards);
searchBox.addEventListener(
  "input",
  keepDrawn(() => `api/resources?q=${encodeURIComponent(searchBox.value)}`, drawResources),
);
