// The picture of namespaces, collectors and backends.
import type { Flow } from "../api.ts";
import { type Content, faint, svg } from "./dom.ts";

const MOST_FLOWS = 40;
const ROW = 38;
const BOX_HEIGHT = 28;
const CHARACTER_WIDTH = 7;

interface Column {
  readonly field: "source" | "collector" | "backend";
  readonly heading: string;
  readonly x: number;
  readonly width: number;
}

const SOURCES: Column = { field: "source", heading: "Namespaces", x: 1, width: 250 };
const COLLECTORS: Column = { field: "collector", heading: "Collectors", x: 370, width: 320 };
const BACKENDS: Column = { field: "backend", heading: "Backends", x: 810, width: 355 };

function total(flows: readonly Flow[], field: "sent" | "failed" | "queued"): number {
  return flows.reduce((sum, flow) => sum + flow[field], 0);
}

function isFailing({ sent, failed, queued }: Flow): boolean {
  return failed > 0 || (queued > 0 && sent === 0);
}

/** One backend that is down must not make a shared collector look down too. */
function healthOf(flows: readonly Flow[]): string {
  const isFlowing = flows.some((flow) => flow.sent > 0 && !isFailing(flow));
  if (flows.some(isFailing)) return isFlowing ? "mixed" : "failing";
  return isFlowing ? "flowing" : "idle";
}

function rateText(flows: readonly Flow[]): string {
  const format = (rate: number): string =>
    rate.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 2 });
  const [sent, failed] = [total(flows, "sent"), total(flows, "failed")];
  if (failed > 0) return `${format(sent)}/s, ${format(failed)}/s lost`;
  return sent === 0 && total(flows, "queued") > 0 ? "stalled" : `${format(sent)}/s`;
}

function grouped(flows: readonly Flow[], keyOf: (flow: Flow) => string): [string, Flow[]][] {
  return [...new Set(flows.map(keyOf))].map((key) => [key, flows.filter((flow) => keyOf(flow) === key)]);
}

export function flowPicture(all: readonly Flow[]): Content[] {
  if (all.length === 0) return [faint("No collector has exported anything yet.")];
  const weight = (flow: Flow): number => (isFailing(flow) ? Number.MAX_VALUE : flow.sent);
  const chosen = new Set(all.toSorted((a, b) => weight(b) - weight(a)).slice(0, MOST_FLOWS));
  const flows = all.filter((flow) => chosen.has(flow));
  const nodes = new Map(
    [SOURCES, COLLECTORS, BACKENDS].map((column) => [column, grouped(flows, (flow) => flow[column.field])]),
  );
  const rows = Math.max(...[...nodes.values()].map(({ length }) => length));
  const middleOf = (column: Column, name: string | undefined): number => {
    const entries = nodes.get(column) ?? [];
    return ROW * (1 + (rows - entries.length) / 2 + entries.findIndex(([other]) => other === name));
  };

  const links = (from: Column, to: Column): SVGElement[] =>
    grouped(flows, (flow) => `${flow[from.field]}\n${flow[to.field]}`).map(([, members]) => {
      const [x1, y1, y2] = [
        from.x + from.width,
        middleOf(from, members[0]?.[from.field]),
        middleOf(to, members[0]?.[to.field]),
      ];
      const bend = (x1 + to.x) / 2;
      const d = `M${x1},${y1} C${bend},${y1} ${bend},${y2} ${to.x},${y2}`;
      return svg("path", { d, class: healthOf(members), "stroke-width": 1.5 + Math.log10(1 + total(members, "sent")) });
    });
  const box = (column: Column, [name, members]: [string, Flow[]]): SVGElement => {
    const { x, width } = column;
    const [y, rate] = [middleOf(column, name), rateText(members)];
    const room = Math.floor((width - 24) / CHARACTER_WIDTH) - rate.length;
    return svg(
      "g",
      { class: healthOf(members) },
      svg("title", {}, name),
      svg("rect", { x, y: y - BOX_HEIGHT / 2, width, height: BOX_HEIGHT, rx: 6 }),
      svg("text", { x: x + 10, y }, name.length > room ? `…${name.slice(1 - room)}` : name),
      svg("text", { x: x + width - 10, y, class: "rate" }, rate),
    );
  };

  const picture = svg(
    "svg",
    {
      viewBox: `0 0 ${BACKENDS.x + BACKENDS.width + 1} ${ROW * (rows + 0.5)}`,
      role: "img",
      "aria-label": "Where telemetry flows",
    },
    ...links(SOURCES, COLLECTORS),
    ...links(COLLECTORS, BACKENDS),
    ...[...nodes].flatMap(([column, entries]) => [
      svg("text", { x: column.x, y: 10, class: "faint" }, column.heading),
      ...entries.map((entry) => box(column, entry)),
    ]),
  );
  return all.length > flows.length
    ? [picture, faint(`The ${flows.length} failing or busiest of ${all.length} flows.`)]
    : [picture];
}
