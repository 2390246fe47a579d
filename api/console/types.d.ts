// The shapes of the API's replies, as far as the console reads them. Amounts are in minor units.

// biome-ignore lint/suspicious/noExplicitAny: JSON is given its type where it is read.
type Values = Record<string, any>;
type Role = "admin" | "seller" | "storefront" | "support" | "buyer";
type Status = "scheduled" | "running" | "paused" | "ended";
type Paged<Row> = { data: Row[]; next_cursor: string | null };
type Timed = { starts_at: string; ends_at: string };
type ProductKey = { seller_id: string; product_id: string };
type Promotion = Timed & { id: string; name: string; status: Status; seller_id?: string | null };
type Reduction = { amount_off: number | null; percent_off: number | null };

interface Me {
  role: Role;
  seller_id: string | null;
  actor: string;
  zone: string;
  currency: string;
  minor_digits: number;
  demo: boolean;
  now: string;
}

interface Product extends ProductKey {
  name: string;
  price: number;
  floor_price: number | null;
  kind: string;
  coins_granted: number | null;
  coins_follow_price?: boolean;
  period: string | null;
  supplier_id: string | null;
  listed: boolean;
  stock: { available: number; reserved: number; in_flash_sales: number; sold: number };
}

interface Discount extends Promotion {
  venue_id: string | null;
  range: string;
  type: string;
  tiers: (Reduction & { rule: string; threshold: number })[];
  gifts: { rule: string; product_ids: string[] }[];
  platform_funded_percent: number;
  budget: number | null;
  max_uses: number | null;
  max_uses_per_buyer: number | null;
  uses: number | null;
  spent: number | null;
}

interface Venue extends Promotion {
  kind: string;
}

interface Coupon extends Omit<Promotion, "ends_at">, Reduction {
  ends_at: string | null;
  max_off: number | null;
  threshold: number;
  venue_id: string | null;
  product_ids: string[];
  platform_funded_percent: number;
  code?: string;
  total: number | null;
  limit_per_buyer: number | null;
  issued: number;
  uses: number;
  spent: number;
}

type CodeBatch = { id: string; status: Status; total: number };
type Conflict = { id: string; seller_id: string | null; product_ids: string[] };
type Warning = { code: string; seller_id: string; product_ids: string[] };
type Units = { left: number; held: number; sold: number };

interface Sale extends Promotion {
  payment_window_seconds: number | null;
  quiz_seconds: number | null;
}

interface FlashItem extends ProductKey, Timed, Units {
  id: string;
  sale_id: string;
  name: string;
  status: Status;
  price: number;
  quantity: number;
  limit_per_buyer: number;
  refunded: number;
  quiz_seconds: number | null;
  code?: string | null;
}

interface LiveFigures extends Units {
  at: string;
  counted_since: string;
  all_nodes: boolean;
  orders: number;
  refusals: Record<string, number>;
  projection_lag: Record<string, number | null>;
}

type NextTier = { short_by: number; in_units: boolean };
type Offer = { id: string | null; kind: string; name: string; next_tier?: NextTier | null };
type LineUnits = { line: number; quantity: number };

interface PricedLine extends ProductKey {
  quantity: number;
  unit_price: number;
  total: number;
  gift: boolean;
  kind: string;
  shares: { offer_id: string; amount: number; platform_funded: number }[];
}

interface Price<Line = PricedLine> {
  subtotal: number;
  discount: number;
  shipping: number;
  total: number;
  coins: number;
  amount_due: number;
  lines: Line[];
  applied: (Offer & { rule: string | null; amount: number; platform_funded: number; withheld: number })[];
  not_applied: (Offer & { reason: string })[];
}

interface Quote extends Price {
  open_order_id: string | null;
  refusals: (Values & { code: string })[];
}

type OrderLine = PricedLine & { line: number; shipped: number; refunded: number; outstanding: number };

interface Shipment {
  lines: LineUnits[];
  carrier: string | null;
  tracking_number: string | null;
  shipped_at: string;
}

interface Order extends Price<OrderLine> {
  id: string;
  buyer_id: string;
  status: string;
  paid: number;
  refunded: number;
  shipments: Shipment[];
  placed_at: string;
  expires_at: string;
  paid_at: string | null;
  reference: string | null;
  flash_item_id: string | null;
}

type OrderEvent = { type: string; at: string; actor: string; data: Values | null };
type RefundTerms = { amount: number; cash: number; coins: number; lines: (LineUnits & { restocked: number })[] };
type Refund = RefundTerms & { id: string; reason: string; status: string; created_at: string };
type UnearnedGift = ProductKey & { line: number; discount_name: string; rule: string };
type RefundPreview = RefundTerms & { sellers: { reversed_subsidy?: number }[]; unearned_gifts: UnearnedGift[] };

interface Exception {
  id: string;
  kind: string;
  status: string;
  order_id: string;
  amount: number;
  currency: string | null;
  detail: string;
  attempts: number;
  retry_at: string | null;
  note: string | null;
  raised_at: string;
}

type FlaggedBuyer = { buyer_id: string; flagged_at: string; flagged_until: string };

interface ApiKey {
  id: string;
  role: Role;
  seller_id: string | null;
  name: string | null;
  created_at: string;
  revoked_at: string | null;
}

// What the console's own modules share.

type Child = Node | string | false | null | undefined | Child[];

/** What a page is given. `signal` is aborted when the page is left. */
type Visit = { ids: string[]; query: URLSearchParams; signal: AbortSignal };

/** What a page gives back. */
type Page = { title: string; badge?: Child; lead?: Child; actions?: Child; body: Child };

interface Field {
  /** That of the API's field, so that a refusal finds its way here. */
  name: string;
  node: HTMLElement;
  /** Its part of the request. It is given the values of the fields before it, and may throw a `Mistake`. */
  read(earlier: Values): Values;
  blame(message: string): void;
  when?(earlier: Values): boolean;
}

type Column<Row> = { title: string; cell(row: Row): Child; numeric?: boolean };
