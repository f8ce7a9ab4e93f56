// Links to and from other brokers.

import { duration } from "./format.js";
import { badge, figure, notice, twoLines } from "./parts.js";
import { listing } from "./table.js";

const TONES = /** @type {const} */ ({ up: "good", connecting: "warn", down: "bad" });

/** @type {Column<Link>[]} */
const COLUMNS = [
  {
    title: "Link",
    sort: "name",
    is: "name",
    cell: (own) => twoLines(own.name, `${own.is_dialled ? "to" : "from"} ${own.address}`),
  },
  {
    title: "State",
    sort: "state",
    is: "name",
    cell: (own) => twoLines(badge(TONES[own.state], own.state), own.error),
  },
  { title: "Sent", sort: "sent", is: "number", cell: (own) => figure(own.sent) },
  { title: "Received", sort: "received", is: "number", cell: (own) => figure(own.received) },
  {
    title: "Skipped",
    sort: "skipped",
    is: "number",
    cell: (own) => figure(own.skipped),
    hint: "Not sent, for being too near their expiry",
  },
  {
    title: "Delay",
    sort: "delay_ms",
    is: "number",
    cell: (own) => duration(own.delay_ms),
    hint: "How long a message that is sent now takes to cross",
  },
  {
    title: "Threshold",
    is: "number",
    cell: (own) => duration(own.expiry_threshold_ms),
    hint: "Messages within this of their expiry are skipped",
  },
];

export const linksPage = () =>
  listing({
    title: "To and from other brokers",
    isMain: true,
    route: "links",
    columns: COLUMNS,
    keyOf: (own) => `${own.is_dialled} ${own.name}`,
    sort: "name",
    empty: () => notice("No links", "A [[link]] in the config connects this broker to another."),
  });
