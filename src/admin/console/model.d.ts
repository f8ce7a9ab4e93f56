// The parts of ../model/ that the console reads.

type Kind = "queue" | "topic" | "subscription" | "wildcard";
type Counted = "entered" | "settled" | "in_flight" | "pending";
type Lost = "evicted" | "expired" | "dead_lettered" | "discarded";
type Counts = Record<Counted | Lost, number>;
type TopicCounts = Record<"published" | "expired" | "unrouted" | "scheduled" | "retained", number>;
type Abandons = Record<"by_client" | "by_disconnect" | "by_lock", number>;
type Rates = Record<"incoming" | "outgoing" | "dropped", number>;
type Latency = { recent: Record<"count" | "p50_us" | "p99_us", number> };
type Listed<T> = { total: number; items: T[] };
type Session = { user: string | null; token: string | null };
type Target = { kind: Kind; name: string };

interface Overview {
  version: string;
  uptime_ms: number;
  shards: number;
  connections: number;
  consumers: number;
  slow_consumers: number;
  queues: number;
  topics: number;
  links: number;
  links_down: number;
  dead_letters: number;
  queue_messages: Counts;
  subscription_messages: Counts;
  rates: Rates;
  blocked_producers: number;
  memory_bytes: number;
  memory_bytes_max: number | null;
  disk: { bytes: number; bytes_max: number | null; free_bytes: number; is_full: boolean } | null;
  topic_time_in_broker: Latency;
  queue_time_in_broker: Latency;
}

interface Destination extends Target {
  topics: string | null;
  shard: number | null;
  is_temporary: boolean;
  producers: number;
  consumers: number;
  messages: Counts;
  topic: TopicCounts | null;
  refused: number;
  abandons: Abandons;
  rates: Rates;
  deferred: number;
  paged: number;
  dead_letters: number;
  memory_bytes: number;
  disk_bytes: number;
  blocked_ms: number;
  blocked_producers: number;
  oldest_pending_ms: number | null;
}

interface Consumer extends Target {
  id: string;
  connection: string | null;
  client: string;
  user: string | null;
  address: string | null;
  selector: string | null;
  delivered: number;
  unsettled: number;
  pending: number;
  skipped: number;
  price_age_ms: number | null;
  slow: {
    cause: "no_credit" | "socket_full" | "not_acknowledging" | "reading_slowly" | "rate_limit";
    for_ms: number;
  } | null;
  gone_ms: number | null;
}

interface Connection {
  id: string;
  client: string | null;
  user: string | null;
  address: string;
  protocol: string;
  is_tls: boolean;
  age_ms: number;
  consumers: number;
  slow_consumers: number;
  received_bytes: number;
  sent_bytes: number;
  is_socket_full: boolean;
}

interface Link {
  name: string;
  state: "down" | "connecting" | "up";
  is_dialled: boolean;
  address: string;
  error: string | null;
  sent: number;
  received: number;
  skipped: number;
  delay_ms: number | null;
  expiry_threshold_ms: number | null;
}

interface Shard {
  shard: number;
  cpu: number;
  load: number;
  turns: number;
  connections: number;
  destinations: number;
  consumers: number;
  memory_bytes: number;
  outbox_envelopes: number;
}

interface Content {
  message_id: string | null;
  correlation_id: string | null;
  subject: string | null;
  reply_to: string | null;
  group: string | null;
  priority: number;
  is_persistent: boolean;
  timestamp_ms: number | null;
  expires_at_ms: number | null;
  properties: Record<string, unknown>;
  body_kind: "none" | "text" | "base64" | "json";
  body: string;
  body_bytes: number;
  is_body_cut: boolean;
}

type LastValue = { key: string | null; age_ms: number; content: Content };
type LastValues = Listed<LastValue> & { retains: boolean; key: string | null };

interface Message {
  id: string | null;
  destination: string;
  state: "waiting" | "scheduled" | "deferred" | "paged";
  failures: number;
  dead_letter: {
    reason: string;
    description: string;
    origin: string;
    subscription: string | null;
  } | null;
  content: Content;
}

interface Job extends Target {
  id: string;
  action: "purge" | "move" | "retry" | "create" | "delete";
  to: string | null;
  state: "running" | "done" | "failed" | "cancelled";
  total: number;
  examined: number;
  done: number;
  skipped: number;
  error: string | null;
}

// The console's own.

type Child = Node | string | number | null | undefined | false | Child[];

/** A part of a page. It is built once, and `refresh` then runs at every poll. */
type View = { element: HTMLElement; refresh: () => Promise<unknown> };

interface Column<T> {
  title: string;
  cell: (row: T) => Child;
  /** The API's key. */
  sort?: string;
  /** A class of its cells. */
  is?: "number" | "name" | "text" | "buttons";
  hint?: string;
}
