// What surrounds every page: the menu, the clock and the page's heading.

import { forgetUnconfirmed } from "./lib/api.js";
import { everySecond, fill, h } from "./lib/dom.js";
import { label, t } from "./lib/i18n.js";
import { icon } from "./lib/icons.js";
import { refresh, startRouter } from "./lib/router.js";
import { isManager, me, now, signOut } from "./lib/session.js";
import { clock, offset } from "./lib/time.js";
import { badge, button, emptyState, errorState, link, linkButton, skeleton } from "./lib/ui.js";
import { menu } from "./menu.js";
import { brand, languageButton } from "./parts/brand.js";
import { forgetProducts } from "./parts/products.js";

/** @import { Section } from "./menu.js" */

/** @param {HTMLElement} app */
export function openShell(app) {
  const groups = menu();
  const sections = groups.flatMap((group) => group.sections);
  const [main, breadcrumb] = [h("main", { tabindex: -1 }), h("div.breadcrumb")];
  const navigation = h("nav", { "aria-label": t("Pages") }, groups.map(menuGroup));
  const skip = h("button.button.skip", { type: "button", onclick: () => main.focus() }, t("Skip to the page"));
  const sidebar = h("aside.sidebar", brand(), navigation, identity());
  fill(app, h("div.shell", skip, sidebar, h("div.content", topBar(breadcrumb), main)));

  return startRouter(async (path, visit, isNew) => {
    const [first, ...rest] = (path || sections[0].path).split("/");
    const section = sections.find((section) => section.path === first);
    if (isNew) {
      for (const item of navigation.querySelectorAll("a"))
        item.ariaCurrent = item.hash === `#/${first}` ? "page" : null;
      fill(breadcrumb, section && rest.length > 0 && link(first, [icon("left"), section.title]));
      fill(main, skeleton());
      scrollTo(0, 0);
    }
    main.setAttribute("aria-busy", "true");
    forgetProducts();
    forgetUnconfirmed();
    const page = await open(section, rest, visit).catch((error) => ({
      title: section?.title ?? "",
      body: h("div.card", errorState(error, refresh)),
    }));
    if (visit.signal.aborted) return;
    showPage(main, page);
  });
}

/**
 * @param {Section | undefined} section
 * @param {string[]} ids
 * @param {Omit<PageContext, "ids">} visit
 * @returns {Promise<Page>}
 */
async function open(section, ids, visit) {
  const isForm = ids.join() === "new" || (!!section?.form && ids.length === 2 && ids[1] === "edit");
  const page = ids.length === 0 ? section?.index : isForm ? isManager() && section?.form : section?.detail;
  if (page && ids.every((id) => /^[\w-]+$/.test(id))) return page({ ...visit, ids: isForm ? ids.slice(0, -1) : ids });
  const advice = t("The address is wrong, or this key's role may not open it.");
  const body = h("div.card", emptyState("search", t("There is no such page"), advice, linkButton(t("Calendar"), "")));
  return { title: t("Not found"), body };
}

/** @param {HTMLElement} main @param {Page} page */
function showPage(main, { title, badge, lead, actions, body }) {
  const heading = h("h1", { tabindex: -1 }, title);
  const titles = h("div", h("div.title", heading, badge), lead && h("p.lead", lead));
  fill(main, h("header.page-heading", titles, h("div.actions", actions)), body);
  main.removeAttribute("aria-busy");
  document.title = `${title} · Tillroll`;
  heading.focus({ preventScroll: true });
}

/** @param {{title: string, sections: Section[]}} group */
function menuGroup({ title, sections }) {
  const item = (/** @type {Section} */ section) =>
    h("a", { href: `#/${section.path}`, title: section.title }, icon(section.icon), h("span", section.title));
  return sections.length > 0 && h("div", { role: "group", "aria-label": title }, h("p", title), sections.map(item));
}

function identity() {
  const role = h("div.two-lines", h("div", label("role", me.role)), h("small", me.seller_id ?? t("Signed in")));
  const leave = button(t("Sign out"), signOut, { icon: "leave", kind: "quiet", iconOnly: true });
  return h("div.identity", h("span.avatar", icon("user")), role, leave);
}

/** @param {HTMLElement} breadcrumb */
function topBar(breadcrumb) {
  const clockDisplay = h("span.clock", { title: t("Every time is shown in this zone") });
  everySecond(new AbortController().signal, () =>
    fill(clockDisplay, icon("clock"), h("b", clock(now())), `${me.zone} (${offset()})`),
  );
  return h("header.top-bar", breadcrumb, me.demo && badge(t("Demo shop"), "warn"), clockDisplay, languageButton());
}
