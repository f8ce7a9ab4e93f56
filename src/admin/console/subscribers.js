// Consumers, the slowest first, and why each is behind.

import { close } from "./actions.js";
import { duration } from "./format.js";
import { badge, button, destinationLink, figure, notice, twoLines } from "./parts.js";
import { listing } from "./table.js";

const CAUSES = {
  no_credit: ["no credit", "It has not asked for more messages."],
  socket_full: ["socket full", "It does not read its socket fast enough, or the network is slow."],
  not_acknowledging: ["not acknowledging", "It holds as many unsettled messages as it may."],
  reading_slowly: ["reading slowly", "It acknowledges, but messages grow old in its own buffer."],
  rate_limit: ["rate limit", "A rate or an interval holds its messages back."],
};

/** @param {Consumer} consumer */
function state({ slow, gone_ms }) {
  const gone = gone_ms !== null && `left ${duration(gone_ms)} ago`;
  if (!slow) return gone || badge("good", "keeping up");
  const [cause, hint] = CAUSES[slow.cause];
  const tone = gone || slow.cause === "rate_limit" ? "plain" : "warn";
  return twoLines(badge(tone, cause, hint), [`for ${duration(slow.for_ms)}`, gone && `, ${gone}`]);
}

/** @type {Column<Consumer>[]} */
const COLUMNS = [
  {
    title: "Client",
    sort: "client",
    is: "name",
    cell: (own) => twoLines(own.client, [own.user && `${own.user} at `, own.address]),
  },
  {
    title: "Reads",
    sort: "name",
    is: "name",
    cell: (own) => twoLines(destinationLink(own), own.selector),
  },
  { title: "State", sort: "slow", cell: state },
  {
    title: "Pending",
    sort: "pending",
    is: "number",
    hint: "Messages that wait for it",
    cell: (own) => figure(own.pending),
  },
  {
    title: "Skipped",
    sort: "skipped",
    is: "number",
    cell: (own) => figure(own.skipped),
    hint: "Messages that it will never get: they gave way to newer ones, or expired",
  },
  {
    title: "Price age",
    sort: "price_age_ms",
    is: "number",
    cell: (own) => duration(own.price_age_ms),
    hint: "How long it has gone without the messages that wait for it",
  },
  {
    title: "Unsettled",
    sort: "unsettled",
    is: "number",
    cell: (own) => figure(own.unsettled),
  },
  { title: "Delivered", sort: "delivered", is: "number", cell: (own) => figure(own.delivered) },
  {
    title: "",
    is: "buttons",
    cell: ({ connection, client, gone_ms }) =>
      connection && gone_ms === null && button("Close", () => close(connection, client), "danger"),
  },
];

/** @param {{title: string} & Partial<import("./table.js").Listing<Consumer>>} options */
export const subscribers = (options) =>
  listing({
    route: "consumers",
    columns: COLUMNS,
    keyOf: (own) => `${own.id} ${own.gone_ms === null}`,
    sort: "-slow",
    empty: () =>
      notice("No subscribers", "A client that consumes from a queue or a topic is listed here."),
    ...options,
  });

export const subscribersPage = () =>
  subscribers({
    title: "Consumers of every destination",
    isMain: true,
    search: "Search clients and destinations",
    filter: {
      name: "slow",
      label: "Show",
      options: { "": "All", true: "Slow, now or when they left" },
    },
  });
