// Reading an order, a discount or a product as it stood at an earlier time.

import { get, Problem } from "../lib/api.js";
import { formDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { timeField } from "../lib/fields.js";
import { t } from "../lib/i18n.js";
import { presentPath } from "../lib/router.js";
import { me, now } from "../lib/session.js";
import { exactTime, wallTime } from "../lib/time.js";
import { button, link, notice } from "../lib/ui.js";

/** @param {string} time */
export const asOfPath = (time) => `${presentPath()}?${new URLSearchParams({ as_of: time })}`;

/** @param {string} path @param {string | null} time */
const readAt = (path, time) =>
  get(path, { as_of: time }).catch((error) => {
    throw time && error.code === "not_found" ? new Problem("not_there_yet") : error;
  });

/**
 * The resource at the address's `as_of`, or now. A page offers no changes to the past.
 * @param {string} path
 * @param {Visit} visit
 */
export async function readAsOf(path, { query }) {
  const time = query.get("as_of");
  const resource = await readAt(path, time);
  // A link's time is an instant. A picker's has no offset, and is on the deployment's clocks already.
  const shown =
    time && (/(Z|[+-]\d\d:\d\d)$/.test(time) ? exactTime(time) : `${time.replace("T", " ")}.000 ${me.zone}`);
  const choose = () =>
    formDialog({
      title: t("Look at an earlier time"),
      fields: [timeField("as_of", t("As of"), { value: shown?.slice(0, 19) ?? wallTime(now()), wide: true })],
      action: t("Show"),
      save: ({ as_of }) => readAt(path, as_of).then(() => as_of),
      next: asOfPath,
    });
  const back = h("p", link(presentPath(), t("Back to the present")));
  return {
    resource,
    isPast: !!time,
    /**
     * Whether something that happened at this instant was yet to come.
     * @param {string} instant
     */
    isLater: (instant) => !!shown && exactTime(instant).slice(0, 23) > shown.slice(0, 23),
    banner: time && notice("warn", t("As it stood at {time}", { time: shown }), back),
    button: button(t("As of…"), choose, { icon: "history" }),
  };
}
