import type { Row, Suite } from "../harness/suite.ts";
import { cpuPerThousandSpans, type Shape, startingCost } from "./collector.ts";
import { nodeRows } from "./node.ts";

const TARGETS = [
  { routes: 100, overNothing: 4.5, overFlat: 1 / 4, flatRequests: 400 },
  { routes: 1000, overNothing: 7, overFlat: 1 / 25, flatRequests: 100 },
];

const REQUESTS = 3000;

export const run: Suite = async (options) => {
  const { scaled, progress } = options;
  const cpu = (shape: Shape, routes: number, requests: number): Promise<number> => {
    progress(`CPU per span: ${shape}, ${scaled(routes)} teams`);
    return cpuPerThousandSpans(shape, scaled(routes), scaled(requests));
  };
  const [overNothing, overFlat]: [Row[], Row[]] = [[], []];
  const nothing = await cpu("nothing", 100, REQUESTS);
  for (const target of TARGETS) {
    const measure = `CPU per 1,000 spans, ${scaled(target.routes)} routes`;
    const row = { measure, unit: "ms", ours: await cpu("tree", target.routes, REQUESTS) } as const;
    overNothing.push({ ...row, peer: nothing, target: { ratio: target.overNothing } });
    overFlat.push({
      ...row,
      peer: await cpu("flat", target.routes, target.flatRequests),
      target: { ratio: target.overFlat },
    });
  }

  progress("Starting collectors with routes of three signals");
  const [few, many] = [scaled(100), scaled(1000)];
  const [bare, small, large] = [
    await startingCost("nothing", 1),
    await startingCost("tree", few),
    await startingCost("tree", many),
  ];
  overNothing.push({
    measure: `Idle memory, ${many} routes`,
    unit: "MB",
    ours: large.idleMegabytes,
    peer: bare.idleMegabytes,
    target: { ratio: 6.5 },
  });
  const start: Row = {
    measure: `CPU to start, ${many} routes`,
    unit: "s",
    ours: large.cpuSeconds,
    peer: small.cpuSeconds,
    target: { ratio: 15 },
  };
  return [
    { title: "Routing", against: "Routing nothing", rows: overNothing },
    { title: "Routing", against: "One pipeline per route", rows: overFlat },
    { title: "Routing", against: `${few} routes`, rows: [start] },
    { title: "Routing on a node", against: "", rows: await nodeRows(options) },
  ];
};
