// The threads that do the broker's work.

import { el } from "./dom.js";
import { bytes } from "./format.js";
import { figure, notice } from "./parts.js";
import { listing } from "./table.js";

/** @type {Column<Shard>[]} */
const COLUMNS = [
  { title: "Shard", sort: "shard", cell: (own) => own.shard },
  { title: "CPU", cell: (own) => own.cpu },
  {
    title: "Load",
    sort: "load",
    is: "number",
    hint: "The part of its time that it has lately spent working",
    cell: ({ load }) => [
      el("meter", { value: load, low: 0.7, high: 0.9, optimum: 0 }),
      `${(100 * load).toFixed(1)}%`,
    ],
  },
  { title: "Connections", is: "number", cell: (own) => figure(own.connections) },
  { title: "Destinations", is: "number", cell: (own) => figure(own.destinations) },
  { title: "Consumers", is: "number", cell: (own) => figure(own.consumers) },
  { title: "Memory", is: "number", cell: (own) => figure(own.memory_bytes, bytes) },
  { title: "Turns", is: "number", cell: (own) => figure(own.turns) },
  {
    title: "Outbox",
    is: "number",
    cell: (own) => figure(own.outbox_envelopes),
    hint: "What waits for room in a ring to another shard",
  },
];

export const shardsPage = () =>
  listing({
    title: "One thread each",
    isMain: true,
    route: "shards",
    columns: COLUMNS,
    keyOf: (own) => String(own.shard),
    sort: "shard",
    empty: () => notice("No shard runs"),
  });
