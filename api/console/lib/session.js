// Who is signed in. The key lives as long as the tab.

const STORED = "tillroll.key";

/**
 * The caller and the deployment, as `GET /v1/me` gave them.
 * @type {Me}
 */
export let me;

let clockAhead = 0;

export const storedKey = () => sessionStorage.getItem(STORED);

/** @param {string} key @param {Me} caller */
export function beginSession(key, caller) {
  sessionStorage.setItem(STORED, key);
  me = caller;
  clockAhead = Date.parse(caller.now) - Date.now();
}

export function signOut() {
  sessionStorage.removeItem(STORED);
  location.reload();
}

/** By the server's clock, which is the one that opens a sale. */
export const now = () => Date.now() + clockAhead;

/** @param {Me["role"][]} roles */
export const isRole = (...roles) => roles.includes(me.role);

export const isManager = () => isRole("admin", "seller");

/** @param {{seller_id?: string | null}} owned */
export const manages = (owned) => isRole("admin") || (isRole("seller") && owned.seller_id === me.seller_id);
