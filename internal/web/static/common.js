// Nothing in these scripts sets HTML from text: what a database or a file says stays text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const note = (kind, text, ...more) =>
  element("div", { className: `note ${kind}` }, element("p", { className: "text" }, text), ...more);

export async function api(method, path, body) {
  const response = await fetch(`/api/${path}`, { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json" } })
    .catch(() => Promise.reject(new Error("The Manager does not answer.")));
  const answer = await response.json().catch(() => ({ error: `The Manager answered ${response.status}.` }));
  if (response.status === 401) throw new Error("You are signed out. Sign in again in another tab, and nothing here is lost.");
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// attempt shows a button as busy during work, and any failure in outcome. It is not disabled, or it would lose the focus.
export async function attempt(button, outcome, work) {
  if (document.querySelector("button[aria-busy]")) return;
  button.setAttribute("aria-busy", "true");
  outcome.replaceChildren();
  try {
    await work();
  } catch (error) {
    outcome.replaceChildren(note("grave", error.message));
  } finally {
    button.removeAttribute("aria-busy");
  }
}
