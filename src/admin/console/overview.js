// The first page: totals, charts, and who is slowest.

import { History, chart, logarithmic, rateChart } from "./chart.js";
import { destinations } from "./destinations.js";
import { el, show } from "./dom.js";
import { bytes, count, duration, rate, some } from "./format.js";
import { stack, tile } from "./parts.js";
import { linkTo } from "./place.js";
import { subscribers } from "./subscribers.js";

const TOP_ROWS = 5;

/**
 * It is fed whichever page is shown.
 *
 * @type {History<Overview>}
 */
export const overviews = new History();

/** @type {(latency: Latency, percentile: "p50_us" | "p99_us") => number | null} */
const ms = ({ recent }, percentile) => (recent.count > 0 ? recent[percentile] / 1000 : null);

/** @param {Overview} own */
function tiles({ rates, disk, ...own }) {
  const [queued, subscribed] = [own.queue_messages, own.subscription_messages];
  const memoryMax = own.memory_bytes_max;
  return [
    tile("Messages in", rate(rates.incoming), `${rate(rates.outgoing)} out`),
    tile(
      "Pending",
      count(queued.pending + subscribed.pending),
      `${count(queued.in_flight + subscribed.in_flight)} in flight`,
      { href: linkTo("destinations", { sort: "-pending" }) },
    ),
    tile("Slow subscribers", count(own.slow_consumers), `of ${count(own.consumers)}`, {
      href: linkTo("subscribers", { slow: "true" }),
      tone: own.slow_consumers > 0 ? "warn" : "plain",
    }),
    tile("Dead letters", count(own.dead_letters), "held now", {
      href: linkTo("dead-letters"),
      tone: own.dead_letters > 0 ? "bad" : "plain",
    }),
    tile(
      "Message memory",
      bytes(own.memory_bytes),
      memoryMax ? `of ${bytes(memoryMax)}` : "no limit",
      {
        href: linkTo("destinations", { sort: "-memory_bytes" }),
        tone: memoryMax && own.memory_bytes > 0.9 * memoryMax ? "warn" : "plain",
      },
    ),
    disk &&
      tile(
        "Disk",
        bytes(disk.bytes),
        disk.bytes_max ? `of ${bytes(disk.bytes_max)}` : `${bytes(disk.free_bytes)} free`,
        { tone: disk.is_full ? "bad" : "plain" },
      ),
  ];
}

/** @param {Overview} own */
function warnings(own) {
  /** @type {(href: string, text: string) => HTMLElement} */
  const warning = (href, text) => el("a", { class: "banner warn", href }, text);
  return [
    own.disk?.is_full &&
      warning(
        linkTo("destinations", { sort: "-disk_bytes" }),
        "The disk is full, so producers are held back.",
      ),
    own.blocked_producers > 0 &&
      warning(
        linkTo("destinations", { sort: "-blocked_ms" }),
        `Full destinations block ${some(own.blocked_producers, "producer")}.`,
      ),
    own.links_down > 0 &&
      warning(linkTo("links"), `Links down: ${count(own.links_down)} of ${count(own.links)}.`),
  ];
}

export function overviewPage() {
  const charts = [
    rateChart(overviews),
    chart(overviews, {
      title: "Time in the broker",
      format: duration,
      tick: duration,
      scale: logarithmic,
      lines: {
        "Topics p50": (own) => ms(own.topic_time_in_broker, "p50_us"),
        "Queues p50": (own) => ms(own.queue_time_in_broker, "p50_us"),
        "Topics p99": (own) => ms(own.topic_time_in_broker, "p99_us"),
        "Queues p99": (own) => ms(own.queue_time_in_broker, "p99_us"),
      },
    }),
  ];
  const totals = el("div", { class: "stack" });

  async function refresh() {
    const newest = overviews.samples.at(-1)?.value;
    if (newest)
      show(
        totals,
        warnings(newest),
        el("div", { class: "tiles", "data-key": "tiles" }, tiles(newest)),
      );
    for (const { draw } of charts) draw();
  }

  /** @param {string} page */
  const all = (page) => el("a", { href: linkTo(page) }, `All ${page}`);
  return stack(
    { element: totals, refresh },
    el(
      "div",
      { class: "pair" },
      charts.map((own) => own.element),
    ),
    subscribers({ title: "Slowest subscribers", top: TOP_ROWS, tools: all("subscribers") }),
    destinations({
      title: "Busiest destinations",
      top: TOP_ROWS,
      sort: "-incoming",
      tools: all("destinations"),
    }),
  );
}
