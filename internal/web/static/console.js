import { api, attempt, byId } from "./common.js";
import "./editor.js";
import "./wizard.js";

// morph makes a node like another. What is unchanged keeps its focus, its selection and its scrolling.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name) && name !== "aria-busy") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, i) => (olds[i] ? morph(olds[i], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

function filter() {
  const wanted = byId("filter")?.value.trim().toLowerCase() ?? "";
  for (const pipeline of document.querySelectorAll(".pipeline")) pipeline.hidden = !pipeline.textContent.toLowerCase().includes(wanted);
  if (byId("filter")) byId("unmatched").hidden = !wanted || Boolean(document.querySelector(".pipeline:not([hidden])"));
}

// A tab that asks a database is not fetched again. The group's first tab has the same heading.
const source = document.querySelector("[data-costly], #editor") ? location.pathname.replace(/\/\w+$/, "") : location.pathname;

async function refresh() {
  const response = await fetch(source, { signal: AbortSignal.timeout(30_000) }).catch(() => null);
  // A proxy answers for a Manager that is down, and the page is no less out of date.
  byId("offline").hidden = Boolean(response?.ok && !response.redirected);
  if ((response?.redirected || response?.status === 404) && !byId("editor")) return location.reload();
  if (!byId("offline").hidden) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const region of document.querySelectorAll("[data-live]")) {
    const atEnd = region.scrollHeight - region.scrollTop - region.clientHeight < 8;
    if (page.getElementById(region.id)) morph(region, page.getElementById(region.id));
    if (atEnd && "follow" in region.dataset) region.scrollTop = region.scrollHeight;
  }
  filter();
}

async function keepFresh() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(keepFresh, 2000);
  }
}

if (document.querySelector("[data-live]")) setTimeout(keepFresh, 2000);
for (const region of document.querySelectorAll("[data-follow]")) region.scrollTop = region.scrollHeight;
byId("filter")?.addEventListener("input", filter);

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-act]");
  if (!button) return;
  await attempt(button, byId("outcome"), () => api("POST", `groups/${button.parentElement.dataset.group}/${button.dataset.act}`));
  await refresh();
  // A failure to start is also the cause that the page now shows.
  if (document.querySelector("#troubles .grave") && button.dataset.act !== "stop" && byId("outcome").textContent.includes("failed to start")) {
    byId("outcome").replaceChildren();
  }
});
