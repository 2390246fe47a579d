// A month of discounts, venues and flash sales, as bars across its days.

import { getAll } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { label, locale, t } from "../lib/i18n.js";
import { icon } from "../lib/icons.js";
import { isManager, isRole, now } from "../lib/session.js";
import { clock, DAY, dateTime, dayOf } from "../lib/time.js";
import { button, linkButton, notice } from "../lib/ui.js";
import { ownerOf } from "../parts/promotions.js";
import { newSaleButton } from "./sales.js";
import { newVenueButton } from "./venues.js";

const LANES_SHOWN = 6;
const MOST_OF_A_KIND = 2000;

const kinds = () =>
  /** @type {const} */ ([
    { path: "venues", icon: "store", title: t("Venues") },
    { path: "flash-sales", icon: "bolt", title: t("Flash sales") },
    { path: "discounts", icon: "tag", title: t("Discounts") },
  ]);

/** @typedef {ReturnType<typeof kinds>[number]} Kind */
/** @typedef {{kind: Kind, promotion: Promotion, first: number, last: number}} Bar Its days are both included. */

// Days are numbered from 1970 on the deployment's calendar, so a change of the clocks cannot upset the sums.

/** @param {string | number} instant */
const dayNumber = (instant) => Date.parse(dayOf(instant)) / DAY;
/** @param {number} day */
const dateOf = (day) => new Date(day * DAY);
/** @param {number} day @param {Intl.DateTimeFormatOptions} parts */
const dayName = (day, parts) => dateOf(day).toLocaleDateString(locale, { ...parts, timeZone: "UTC" });
/** @param {number} day */
const mondayOf = (day) => day - ((dateOf(day).getUTCDay() + 6) % 7);
/** The first day of a month. @param {number} day @param {number} ahead */
const monthStart = (day, ahead) => Date.UTC(dateOf(day).getUTCFullYear(), dateOf(day).getUTCMonth() + ahead) / DAY;

/** @param {Visit} visit @returns {Promise<Page>} */
export async function calendarPage({ query }) {
  const [asked] = /^2\d{3}-(0[1-9]|1[0-2])$/.exec(query.get("month") ?? "") ?? [dayOf(now()).slice(0, 7)];
  const month = Date.parse(`${asked}-01`) / DAY;
  const [start, end] = [mondayOf(month), mondayOf(monthStart(month, 1) - 1) + 7];
  // A day more at each end covers any zone.
  const span = { from: dateOf(start - 1).toISOString(), to: dateOf(end + 1).toISOString() };
  const lists = await Promise.all(kinds().map((kind) => barsOf(kind, span)));
  const bars = lists.flat().filter(({ first, last }) => first < end && last >= start);

  const weeks = h("div");
  const hidden = new Set();
  const draw = () => {
    const shown = bars.filter(({ kind }) => !hidden.has(kind.path));
    fill(
      weeks,
      Array.from({ length: (end - start) / 7 }, (_, index) => week(start + 7 * index, month, shown)),
    );
  };
  /** @param {Kind} kind */
  const filter = ({ path, title }) => {
    const onchange = () => {
      if (!hidden.delete(path)) hidden.add(path);
      draw();
    };
    const count = bars.filter(({ kind }) => kind.path === path).length;
    return h(
      `label.check.${path}`,
      h("input", { type: "checkbox", checked: true, onchange }),
      title,
      h("small", String(count)),
    );
  };
  draw();

  const weekdays = Array.from({ length: 7 }, (_, index) => h("span", dayName(start + index, { weekday: "short" })));
  const header = h("header", monthPicker(month), h("div.legend", kinds().map(filter)));
  const advice =
    isManager() && h("p", t("Create a promotion with the buttons above, and it shows here as a bar across its days."));
  return {
    title: t("Calendar"),
    lead: t("Every discount, venue and flash sale, by day."),
    actions: [
      isRole("admin") && newSaleButton(),
      isManager() && [
        newVenueButton(),
        linkButton(t("New discount"), "discounts/new", { icon: "plus", kind: "primary" }),
      ],
    ],
    body: [
      bars.length === 0 && notice("info", t("Nothing is planned for this month"), advice),
      lists.some(({ length }) => length >= MOST_OF_A_KIND) &&
        notice("warn", t("Only the newest {count} of each kind are shown.", { count: MOST_OF_A_KIND })),
      h("section.card.calendar", header, h("div.weekdays", { "aria-hidden": "true" }, weekdays), weeks),
    ],
  };
}

/** @param {Kind} kind @param {Values} span @returns {Promise<Bar[]>} */
async function barsOf(kind, span) {
  /** @type {Promotion[]} */
  const promotions = await getAll(kind.path, span, MOST_OF_A_KIND);
  return promotions.map((promotion) => {
    // A window does not include its end, so one that ends at midnight is not on the day after.
    const last = dayNumber(Date.parse(promotion.ends_at) - 1);
    return { kind, promotion, first: dayNumber(promotion.starts_at), last };
  });
}

/** @param {number} month */
function monthPicker(month) {
  /** @param {string} text @param {number} ahead @param {"left" | "right"} arrow */
  const step = (text, ahead, arrow) => {
    const path = `calendar?month=${dateOf(monthStart(month, ahead)).toISOString().slice(0, 7)}`;
    return linkButton(text, path, { icon: arrow, iconOnly: true });
  };
  return h(
    "div.actions",
    step(t("Previous month"), -1, "left"),
    step(t("Next month"), 1, "right"),
    linkButton(t("Today"), "calendar"),
    h("h2", dayName(month, { year: "numeric", month: "long" })),
  );
}

/** Gives each bar the first lane in which its days are free. @param {number} monday @param {Bar[]} bars */
function inLanes(monday, bars) {
  /** For each lane, a bit for each day that is taken. @type {number[]} */
  const taken = [];
  return bars
    .filter(({ first, last }) => first < monday + 7 && last >= monday)
    .map((bar) => {
      const [from, to] = [Math.max(bar.first - monday, 0), Math.min(bar.last - monday, 6) + 1];
      const days = 2 ** to - 2 ** from;
      let lane = 0;
      while (taken[lane] & days) lane++;
      taken[lane] |= days;
      return { ...bar, from, to, lane };
    });
}

/** @param {number} monday @param {number} month @param {Bar[]} bars @returns {HTMLElement} */
function week(monday, month, bars, lanes = LANES_SHOWN) {
  const placed = inLanes(monday, bars);
  const shown = placed.filter(({ lane }) => lane < lanes);
  const days = Array.from({ length: 7 }, (_, index) => {
    const day = monday + index;
    const isToday = day === dayNumber(now());
    const attributes = { "aria-current": isToday && "date", style: { "grid-column": index + 1 } };
    return h(
      `div.day.${monthStart(day, 0) === month ? "" : "outside"}`,
      attributes,
      h("span", String(dateOf(day).getUTCDate())),
    );
  });
  const expand = () => node.replaceWith(week(monday, month, bars, Number.POSITIVE_INFINITY));
  const unshown = placed.length - shown.length;
  const more = unshown > 0 && button(t("{count} more", { count: unshown }), expand, { kind: "quiet" });
  const style = { "--lanes": Math.max(1, ...shown.map(({ lane }) => lane + 1)) };
  const name = t("Week of {day}", { day: dayName(monday, { month: "long", day: "numeric" }) });
  /** @type {HTMLElement} */
  const node = h(
    "div.week",
    { role: "group", "aria-label": name, style },
    days,
    shown.map((bar) => barLink(bar, monday)),
    more,
  );
  return node;
}

/** @param {ReturnType<typeof inLanes>[number]} bar @param {number} monday */
function barLink({ kind, promotion, first, last, from, to, lane }, monday) {
  const { id, name, status, starts_at, ends_at } = promotion;
  const about = [
    name,
    ownerOf(promotion),
    label("status", status),
    `${dateTime(starts_at)} – ${dateTime(ends_at)}`,
  ].join(" · ");
  const cuts = `${first < monday ? "from-before" : ""}.${last >= monday + 7 ? "goes-on" : ""}`;
  const style = { "grid-column": `${from + 1} / ${to + 1}`, "grid-row": lane + 2 };
  const startsAt = first >= monday && clock(starts_at).slice(0, 5);
  return h(
    `a.bar.${kind.path}.${status}.${cuts}`,
    { href: `#/${kind.path}/${id}`, title: about, "aria-label": about, style },
    icon(status === "paused" ? "pause" : kind.icon),
    h(
      "span",
      h("b", name),
      h("small", [promotion.seller_id, startsAt !== "00:00" && startsAt].filter(Boolean).join(" · ")),
    ),
  );
}
