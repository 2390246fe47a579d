// Refusals in words.

import { Problem } from "./api.js";
import { label, t } from "./i18n.js";
import { money } from "./money.js";
import { dateTime } from "./time.js";

/** Codes with many causes, of which only the server's own sentence tells. */
const BROAD = [
  "forbidden",
  "invalid_gift",
  "invalid_request",
  "invalid_rule",
  "limit_exceeded",
  "refund_exceeds_paid",
  "unavailable",
  "unreadable_request",
  "wrong_state",
];

/**
 * Members that are not shown as they come.
 * @type {Record<string, (members: Values) => Values>}
 */
const WORDED = {
  buyer_flagged: ({ until }) => ({ until: dateTime(until) }),
  coupon_unavailable: ({ why }) => ({ why: label("offerRefusal", why) }),
  degraded: (members) => ({ switch: label("switch", members.switch) }),
  insufficient_coins: ({ needed, balance }) => ({ needed: money(needed), balance: money(balance) }),
  quiz_failed: ({ why }) => ({ why: label("quizFault", why) }),
};

/** @param {unknown} error @returns {{summary: string, detail?: string}} */
export function explain(error) {
  if (!(error instanceof Problem)) {
    reportError(error);
    return { summary: t("Something went wrong in the console."), detail: String(error) };
  }
  const { code, members } = error;
  const summary = label("problem", code, { ...members, ...WORDED[code]?.(members) });
  if (summary === code) return { summary: error.message };
  return { summary, detail: BROAD.includes(code) ? members.detail : undefined };
}

/**
 * For what a page can do without: a problem gives nothing, and a bug still surfaces.
 * @param {unknown} error
 */
export function ignoreProblem(error) {
  if (!(error instanceof Problem)) throw error;
  return undefined;
}
